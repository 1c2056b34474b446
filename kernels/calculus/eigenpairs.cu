// The gradient of a Hermitian A from those of its eigenpairs. A thread takes an entry.
//
//   grad_a = V (diag(grad_w) + F o the skew part of V^H grad_v) V^H,   F[i, j] = 1 / (w[j] - w[i])
//
// Eigenpairs.gradients in stedc/calculus/eigenpairs.py is its twin, and clusters.py beside that
// explains which eigenvalues are tied and which are close.
#include "calculus/algebra.cuh"

struct Closeness {
  double tie, resolution;  // relative to the two eigenvalues, and to the largest
  double noise;            // of an entry of V^H grad_v, relative to the norm of its column
};

INLINE double modulus(double x) { return fabs(x); }
INLINE double modulus(Complex<double> x) { return hypot(x.re, x.im); }

template <class T>
INLINE double shared_column_norm(const Entry<T>& entry, int column) {
  double squares = 0;
#pragma unroll 1
  for (int k = 0; k < entry.n; ++k)
    squares = add_square(entry.operand[entry.place(k, column)], squares);
  return sqrt(squares);
}

// Where gap and numerator are both rounding noise, the term is left out.
template <class T, class Wide>
INLINE Wide rotation(const Entry<T>& entry, Wide overlap, Closeness closeness) {
  const Wide skew = overlap - entry.adjoint(overlap);
  const double left = entry.eigenvalue(entry.row), right = entry.eigenvalue(entry.column);
  const double gap = right - left;
  if (fabs(gap) <= max(fabs(left), fabs(right)) * closeness.tie) return 0.0 * skew;  // keeps a NaN
  if (fabs(gap) <= entry.resolution(closeness.resolution)) {
    const double norms =
        shared_column_norm(entry, entry.row) + shared_column_norm(entry, entry.column);
    if (modulus(skew) <= norms * closeness.noise) return 0;
  }
  return 0.5 / gap * skew;
}

// Either gradient may be null, which stands for zeros.
template <class T>
__global__ void __launch_bounds__(MOST_THREADS)
    eigenpairs_gradient(Spectra<T> solved, Strided<RealOf<T>> grad_w, Strided<T> grad_v,
                        Closeness closeness, T* grad_a) {
  const Entry<T> entry(solved);
  typename Entry<T>::Wide inner = 0;
  if (grad_w.data && entry.row == entry.column) inner = widen(grad_w(entry.matrix, 0, entry.row));
  if (grad_v.data) inner = inner + rotation(entry, entry.vh_times(entry.of(grad_v)), closeness);
  entry.store(grad_a, entry.restored(inner));
}
