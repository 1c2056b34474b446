// The exponent and the status of each matrix of an SVD. The search for the largest entry stores
// them, and the copy that scales the matrix reads them.
#pragma once
#include "scaling/powers.cuh"

struct ScalingsFound {
  int *exponent, *info;  // null for matrices that stay as they are

  template <class T>
  INLINE Scaling<T> of(Offset matrix) const {
    Scaling<T> scaling(0);
    if (exponent) scaling.exponent = exponent[matrix], scaling.finite = info[matrix] == SOLVED;
    return scaling;
  }
};
