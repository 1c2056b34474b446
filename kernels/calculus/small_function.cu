// f(A) = V f(w) V^H of small matrices, and the gradient of A by the formula of Daleckii and Krein.
// A thread takes an entry. stedc/calculus/matrix_function.py is the twin.
#include "calculus/function.cuh"

// The most that the eigenvalue of this thread's column could be: see the twin.
template <class T>
INLINE double highest_possible(const Entry<T>& entry, const Entries<T>& given) {
  const int i = entry.row, j = entry.column;
  const auto v = entry.vectors_entry;
  const auto av = entry.times_v(widened(given(entry.matrix, i, j)));
  double row_sum = 0;
  for (int k = 0; k < entry.n; ++k) row_sum += modulus(entry.operand[entry.place(i, k)]);
  const double root = sqrt(fabs(real(entry.operand[entry.place(i, i)])));
  const double by_rows = entry.column_sum(inner(v, v) * row_sum);
  const double by_diagonal = entry.column_sum(modulus(v) * root);
  return entry.column_sum(inner(v, av)) + given.reach(by_rows, by_diagonal) + given.tiny;
}

// Stores f(A), which is exactly Hermitian, and each matrix's status.
template <class T>
__global__ void __launch_bounds__(MOST_THREADS)
    compose(Spectra<T> solved, Entries<T> given, Strided<int> info, MatrixFunction function,
            Composed<T> out) {
  const Entry<T> entry(solved);
  const int j = entry.column;
  const double highest = out.highest ? highest_possible(entry, given) : not_a_number<double>();
  const double value = Mapped(function, j, entry.eigenvalue(j), highest).value(function);
  entry.store(out.result, entry.hermitian_part(entry.times_vh(value * entry.vectors_entry)));
  entry.share(value);
  if (!entry.stores || entry.row > 0) return;
  if (out.highest) out.highest[entry.matrix * entry.n + j] = highest;
  if (j > 0) return;
  int failed = 0;
  while (failed < entry.n && !is_nan(real(entry.operand[failed]))) ++failed;
  out.note(entry.matrix, info(entry.matrix, 0, 0), entry.w, failed, entry.n);
}

// grad_a is the Hermitian part of V (D o V^H grad V) V^H, where D holds the divided differences of
// f, and o is the entrywise product.
template <class T>
__global__ void __launch_bounds__(MOST_THREADS)
    function_gradient(Spectra<T> solved, Strided<double> highest, Strided<T> grad,
                      MatrixFunction function, T* grad_a) {
  const Entry<T> entry(solved);
  const auto mapped = [&](int i) {
    return Mapped::of(function, entry.w, highest, entry.matrix, i);
  };
  const auto own = entry.of(grad);
  const double difference = mapped(entry.row).difference(mapped(entry.column), function);
  entry.store(grad_a, entry.restored(difference * entry.projected(own)));
}
