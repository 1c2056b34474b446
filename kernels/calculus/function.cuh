// What the kernels for f(A) = V f(w) V^H share, for small and for large matrices: f at one
// eigenvalue, its divided differences, and the status. stedc/calculus/matrix_function.py is the
// twin.
//
// An eigenvalue at which f fails gives one NaN, and the products spread that over its matrix.
#pragma once
#include "calculus/algebra.cuh"
#include "calculus/scalars.cuh"

INLINE bool is_nan(double x) { return x != x; }

// f(max(w + shift, floor)).
struct MatrixFunction {
  Scalar f;
  double shift;
  Clip floor;
  double largest;  // finite number of the dtype
  double tie;      // the gap, relative to two eigenvalues, within which they are one
};

// The matrices that were solved, and how finely their entries are known.
template <class T>
struct Entries {
  Strided<T> a;
  Offset reads_lower, reads_upper;
  double uncertainty, tiny;

  INLINE T operator()(Offset matrix, int i, int j) const {
    const bool is_read = i == j || (i > j ? reads_lower : reads_upper);
    const T x = a(matrix, is_read ? i : j, is_read ? j : i);
    return is_read ? x : conj_no_ftz(x);
  }

  // How far the entries' rounding can move v^H A v, from two bounds on |v|^T |A| |v|.
  INLINE double reach(double by_rows, double by_diagonal) const {
    return uncertainty * min(by_rows, by_diagonal * by_diagonal);
  }
};

// The function on one eigenvalue, which has that index. `highest` is NaN where it does not matter.
struct Mapped {
  int index;
  double w, shifted;

  Mapped() = default;
  INLINE Mapped(const MatrixFunction& function, int index, double w, double highest)
      : index(index), w(w) {
    const double shift = function.shift;
    shifted = (w < 0 && highest >= 0 && shift > 0 ? 0 : w) + shift;
    if (function.f.is_root && shifted < 0 && highest + shift >= 0) shifted = 0;
  }

  // For a backward pass, whose `highest` may be null.
  template <class Real>
  static INLINE Mapped of(const MatrixFunction& function, Strided<Real> w, Strided<double> highest,
                          Offset matrix, int index) {
    const double most = highest.data ? highest(matrix, 0, index) : not_a_number<double>();
    return Mapped(function, index, widened(w(matrix, 0, index)), most);
  }

  INLINE double value(const MatrixFunction& function) const {
    const double y = function.f.value(function.floor.value(shifted), index);
    return fabs(y) <= function.largest ? y : not_a_number<double>();
  }

  // Whether a projector takes one of two eigenvalues that are tied, and leaves the other.
  INLINE bool is_cut_from(const Mapped& other, const MatrixFunction& function) const {
    const Scalar& f = function.f;
    return f.kind == INDICATOR && f.indicator(index) != f.indicator(other.index) &&
           fabs(w - other.w) <= function.tie * max(fabs(w), fabs(other.w));
  }

  // By the chain rule, in which a flat step beats an infinite one.
  INLINE double difference(const Mapped& other, const MatrixFunction& function) const {
    if (index == other.index ? is_nan(value(function)) : is_cut_from(other, function))
      return not_a_number<double>();
    const bool has_floor = is_finite<double>(magnitude(function.floor.low));
    const double inner = has_floor ? function.floor.difference(shifted, other.shifted) : 1;
    const double x = function.floor.value(shifted), y = function.floor.value(other.shifted);
    if (inner == 0 || (function.f.is_root && x == 0 && y == 0)) return 0;
    return function.f.difference(x, y, index, other.index) * inner;
  }
};

template <class T>
struct Composed {
  T* result;
  int* info;
  RealOf<T>* eigenvalue;
  double* highest;  // may be null

  // `solved` is the solve's status. f first fails at the index `failed`, or nowhere if that is n.
  INLINE void note(Offset matrix, int solved, Strided<RealOf<T>> w, int failed, int n) const {
    info[matrix] = !solved && failed < n ? OUTSIDE_DOMAIN : solved;
    eigenvalue[matrix] = failed < n ? w(matrix, 0, failed) : 0;
  }
};
