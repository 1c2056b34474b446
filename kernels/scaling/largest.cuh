// The largest entries of each matrix, from which its scaling follows.
#pragma once
#include "scaling/mirror.cuh"

// What each of the `parts` blocks of a matrix has found in `find_largest`, off the diagonal and on
// it. Both are null for matrices that are scaled already.
template <class T>
struct Largest {
  Magnitude<T>*couplings, *diagonals;
  Offset parts;

  // By whole warps.
  INLINE Scaling<T> scaling(Offset matrix) const {
    if (!couplings) return Scaling<T>(0);
    return reduction_scaling<T>(largest_of_parts(diagonals, matrix, parts),
                                largest_of_parts(couplings, matrix, parts));
  }
};
