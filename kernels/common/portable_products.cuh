// Plain CUDA in place of the tensor-core instructions of intrinsics.cuh, for a card that lacks
// them.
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

__device__ __forceinline__ float first_half(unsigned pair);

__device__ __forceinline__ void multiply_add_halves_by_shuffles(float (&c)[4], const unsigned* a,
                                                                const unsigned* b) {
#pragma unroll 1
  for (int shift = 0; shift < 32; shift += 16) {
    const auto of = [=](unsigned pair) { return first_half(pair >> shift); };
    multiply_add_by_shuffles(c, {of(a[0]), of(a[1]), of(a[2]), of(a[3])}, {of(b[0]), of(b[1])});
  }
}

// 8 x 8 float16 in shared memory, by rows.
struct alignas(16) HalfCore {
  unsigned pairs[32];

  __device__ __forceinline__ unsigned& pair(int row, int column) {
    return pairs[4 * row + column / 2];
  }
};

// In a grid of cores with rows of STRIDE, the one with those 8 columns and 8 terms of a right
// factor. The rows of the grid are the factor's columns or, if TRANSPOSED, its terms.
template <bool TRANSPOSED, int STRIDE>
__device__ __forceinline__ const HalfCore& core_at(const HalfCore* grid, int columns, int terms) {
  return grid[TRANSPOSED ? terms * STRIDE + columns : columns * STRIDE + terms];
}

template <bool TRANSPOSED, int STRIDE>
__device__ __forceinline__ void load_square_by_words(unsigned (&b)[4], const HalfCore* grid) {
  const int lane = threadIdx.x % 32, shift = lane / 4 % 2 * 16;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const unsigned* core = core_at<TRANSPOSED, STRIDE>(grid, i / 2, i % 2).pairs;
    const unsigned* own = core + lane % 4 * 8 + lane / 8;
    b[i] = TRANSPOSED ? (own[0] >> shift & 0xffff) | own[4] >> shift << 16 : core[lane];
  }
}
