// multiply_add_16x8x8 for a card without such tensor cores.
#pragma once

template <class Real>
__device__ __forceinline__ void multiply_add_by_shuffles(Real (&c)[4], const Real (&a)[4],
                                                         const Real (&b)[2]) {
  const int row = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
#pragma unroll 1
  for (int term = 0; term < 4; ++term)
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Real left[2], right[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        left[i] = __shfl_sync(~0u, a[2 * half + i], 4 * row + term);
        right[i] = __shfl_sync(~0u, b[half], 4 * (column + i) + term);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) c[i] = fma(left[i / 2], right[i % 2], c[i]);
    }
}
