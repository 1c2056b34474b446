// f(A) = V f(w) V^H, and the gradient of A by the formula of Daleckii and Krein. A thread takes an
// entry. stedc/calculus/matrix_function.py is the twin.
//
// An eigenvalue at which f fails gives one NaN, and the products spread that over its matrix.
#include "calculus/algebra.cuh"
#include "calculus/scalars.cuh"

INLINE bool is_nan(double x) { return x != x; }

// f(max(w + shift, floor)).
struct MatrixFunction {
  Scalar f;
  double shift;
  Clip floor;
  double largest;  // finite number of the dtype
};

// The matrices that were solved, and how finely their entries are known.
template <class T>
struct Entries {
  Strided<T> a;
  Offset reads_lower, reads_upper;
  double uncertainty, tiny;
};

// The most that the eigenvalue of this thread's column could be: see the twin.
template <class T>
INLINE double highest_possible(const Entry<T>& entry, const Entries<T>& given) {
  const int i = entry.row, j = entry.column;
  const auto v = entry.vectors_entry;
  const bool is_read = i == j || (i > j ? given.reads_lower : given.reads_upper);
  const auto av =
      entry.times_v(is_read ? entry.of(given.a) : conj(widen(given.a(entry.matrix, j, i))));
  double row_sum = 0;
  for (int k = 0; k < entry.n; ++k) row_sum += modulus(entry.operand[entry.place(i, k)]);
  const double root = sqrt(fabs(real(entry.operand[entry.place(i, i)])));
  const double by_rows = entry.column_sum(inner(v, v) * row_sum);
  const double by_diagonal = entry.column_sum(modulus(v) * root);
  const double bound = given.uncertainty * min(by_rows, by_diagonal * by_diagonal);
  return entry.column_sum(inner(v, av)) + bound + given.tiny;
}

// The function on one eigenvalue, which has that index. `highest` is NaN where it does not matter.
struct Mapped {
  const MatrixFunction& function;
  int index;
  double shifted;

  INLINE Mapped(const MatrixFunction& function, int index, double w, double highest)
      : function(function), index(index) {
    const double shift = function.shift;
    shifted = (w < 0 && highest >= 0 && shift > 0 ? 0 : w) + shift;
    if (function.f.is_root && shifted < 0 && highest + shift >= 0) shifted = 0;
  }

  INLINE double raised() const { return function.floor.value(shifted); }

  INLINE double value() const {
    const double y = function.f.value(raised(), index);
    return fabs(y) <= function.largest ? y : not_a_number<double>();
  }

  // By the chain rule, in which a flat step beats an infinite one.
  INLINE double difference(const Mapped& other) const {
    if (index == other.index && is_nan(value())) return not_a_number<double>();
    const bool has_floor = is_finite<double>(magnitude(function.floor.low));
    const double inner = has_floor ? function.floor.difference(shifted, other.shifted) : 1;
    if (inner == 0 || (function.f.is_root && raised() == 0 && other.raised() == 0)) return 0;
    return function.f.difference(raised(), other.raised(), index, other.index) * inner;
  }
};

template <class T>
struct Composed {
  T* result;
  int* info;
  RealOf<T>* eigenvalue;
  double* highest;  // may be null
};

template <class T>
__global__ void __launch_bounds__(MOST_THREADS)
    compose(Spectra<T> solved, Entries<T> given, Strided<int> info, MatrixFunction function,
            Composed<T> out) {
  const Entry<T> entry(solved);
  const int j = entry.column;
  const double highest = out.highest ? highest_possible(entry, given) : not_a_number<double>();
  const double value = Mapped(function, j, entry.eigenvalue(j), highest).value();
  entry.store(out.result, entry.hermitian_part(entry.times_vh(value * entry.vectors_entry)));
  entry.share(value);
  if (!entry.stores || entry.row > 0) return;
  if (out.highest) out.highest[entry.matrix * entry.n + j] = highest;
  if (j > 0) return;
  int failed = 0;
  while (failed < entry.n && !is_nan(real(entry.operand[failed]))) ++failed;
  const int found = info(entry.matrix, 0, 0);
  out.info[entry.matrix] = !found && failed < entry.n ? OUTSIDE_DOMAIN : found;
  out.eigenvalue[entry.matrix] = failed < entry.n ? entry.w(entry.matrix, 0, failed) : 0;
}

template <class T>
__global__ void __launch_bounds__(MOST_THREADS)
    function_gradient(Spectra<T> solved, Strided<double> highest, Strided<T> grad,
                      MatrixFunction function, T* grad_a) {
  const Entry<T> entry(solved);
  const auto mapped = [&](int i) {
    const double most = highest.data ? highest(entry.matrix, 0, i) : not_a_number<double>();
    return Mapped(function, i, entry.eigenvalue(i), most);
  };
  const auto own = entry.of(grad);
  const double difference = mapped(entry.row).difference(mapped(entry.column));
  entry.store(grad_a, entry.restored(difference * entry.projected(own)));
}
