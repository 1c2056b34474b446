// Helpers for kernels in which a warp takes one row or one matrix, and its lanes share out the
// entries.
#pragma once
#include "common/collectives.cuh"

INLINE Offset own_item() { return Offset(blockIdx.x) * (blockDim.x / 32) + warp_index(); }

// |x|^2 in double precision.
template <class T>
INLINE double wide_square(T x) {
  return double(real(x)) * real(x) + double(imag(x)) * imag(x);
}
