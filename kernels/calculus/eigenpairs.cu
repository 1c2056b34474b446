// The gradient of a loss by a small Hermitian A, from its gradients by A's eigenvalues w and
// eigenvectors V. A thread takes an entry. With o for the entrywise product,
//
//   grad_a = V (diag(grad_w) + F o the skew part of V^H grad_v) V^H,   F[i, j] = 1 / (w[j] - w[i])
//
// Eigenpairs.gradients in stedc/calculus/eigenpairs.py is its twin, and clusters.py beside that
// explains which eigenvalues are tied and which are close.
#include "calculus/clusters.cuh"

// Of the columns from `first` up to `last` of the matrix that was shared last.
template <class T>
INLINE double shared_norm(const Entry<T>& entry, int first, int last) {
  double squares = 0;
#pragma unroll 1
  for (int k = 0; k < entry.n * (last - first); ++k)
    squares = add_square(entry.operand[entry.place(k % entry.n, first + k / entry.n)], squares);
  return sqrt(squares);
}

template <class T>
INLINE Loss find_loss(const Entry<T>& entry, Strided<RealOf<T>> grad_w, double norms) {
  const auto of = [&](int i) { return widened(grad_w(entry.matrix, 0, i)); };
  double squares = 0;
#pragma unroll 1
  for (int i = 0; i < entry.n; ++i) squares = add_square(of(i), squares);
  const bool uses_no_vector = norms == 0 && shared_norm(entry, 0, entry.n) == 0;
  return {sqrt(squares), of(entry.row) - of(entry.column), uses_no_vector, entry.n};
}

// Where gap and numerator are both rounding noise, the term is left out.
template <class T, class Wide>
INLINE Wide rotation(const Entry<T>& entry, Wide overlap, Strided<RealOf<T>> grad_w,
                     Closeness closeness) {
  const int i = entry.row, j = entry.column;
  const Wide skew = overlap - entry.adjoint(overlap);
  const double left = entry.eigenvalue(i), right = entry.eigenvalue(j), gap = right - left;
  const double largest = max(-entry.eigenvalue(0), entry.eigenvalue(entry.n - 1));
  if (i == j) return 0.0 * skew;  // keeps a NaN
  if (!(fabs(gap) <= largest * closeness.resolution)) return 0.5 / gap * skew;
  const double norms = shared_norm(entry, i, i + 1) + shared_norm(entry, j, j + 1);
  const Term term = judge_close(left, right, modulus(skew), norms, closeness, grad_w.data,
                                [&] { return find_loss(entry, grad_w, norms); });
  return 0.5 * over_gap(term, gap) * skew;
}

// With what a loss that depends on a vector's phase owes to its first entry.
template <class T, class Wide>
INLINE Wide with_phases(const Entry<T>& entry, Wide grad, double eps) {
  if constexpr (IS_COMPLEX<T>) {
    const Wide v = entry.vectors_entry;
    const double torque = entry.column_sum(imag(conj(v) * grad));
    const double of_v = entry.column_sum(inner(v, v)),
                 of_grad = entry.column_sum(inner(grad, grad));
    if (entry.row == 0 && fabs(torque) > sqrt(eps * of_v) * sqrt(of_grad))
      grad.im -= v.re > sqrt(eps * of_v / entry.n) ? torque / v.re : not_a_number<double>();
  }
  return grad;
}

// Either gradient may be null, which stands for zeros.
template <class T>
__global__ void __launch_bounds__(MOST_THREADS)
    eigenpairs_gradient(Spectra<T> solved, Strided<RealOf<T>> grad_w, Strided<T> grad_v,
                        Closeness closeness, T* grad_a) {
  const Entry<T> entry(solved);
  typename Entry<T>::Wide inner = 0;
  if (grad_w.data && entry.row == entry.column) inner = widened(grad_w(entry.matrix, 0, entry.row));
  if (grad_v.data) {
    const auto overlap = entry.vh_times(with_phases(entry, entry.of(grad_v), closeness.eps));
    inner = inner + rotation(entry, overlap, grad_w, closeness);
  }
  entry.store(grad_a, entry.restored(inner));
}
