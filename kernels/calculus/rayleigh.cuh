// A computed eigenvalue may be negative only through rounding. The most that it could be is v^H A
// v + eps |v|^T |A| |v|, for its eigenvector v. These are the sums that bound that number for a
// large matrix. `highest` in stedc/calculus/matrix_function.py is the twin.
#pragma once
#include "calculus/function.cuh"

// For one eigenvector v, over some rows i of the scaled A.
template <class Real>
struct RayleighSums {
  Real quotient;     // of conj(v[i]) (A v)[i]
  Real by_rows;      // of |v[i]|^2 times the sum of row i of |A|
  Real by_diagonal;  // of |v[i]| sqrt|A[i, i]|

  template <class Other>
  INLINE void add(const RayleighSums<Other>& x) {
    quotient += x.quotient, by_rows += x.by_rows, by_diagonal += x.by_diagonal;
  }
};

INLINE bool is_negative(double w, double shift) { return w < 0 || w + shift < 0; }

// Takes the norm to 2^60, where no sum overflows and small entries are not flushed to zero.
template <class T>
INLINE Scaling<T> rayleigh_scaling(Strided<RealOf<T>> w, Offset matrix, int n) {
  return Scaling<T>(max(magnitude(w(matrix, 0, 0)), magnitude(w(matrix, 0, n - 1))), 60);
}
