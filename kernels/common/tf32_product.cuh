// multiply_add_16x8x8 in float32, from three products of TF32 halves.
//
// They run at half the rate of float16 halves, but keep float32's range, and so need no scales.
#pragma once
#include "common/scalars.cuh"

template <int COUNT>
struct Tf32Halves {
  float high[COUNT], low[COUNT];

  // Veltkamp's splitting. It rounds, so the bits that are dropped of `low` have either sign.
  INLINE explicit Tf32Halves(const float (&x)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
      high[i] = fma(x[i], -0x1p13f, fma(x[i], 0x1p13f, x[i])), low[i] = x[i] - high[i];
  }
};

// The tensor core truncates, so c is added outside it.
INLINE void multiply_add_16x8x8(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  const Tf32Halves<4> left(a);
  const Tf32Halves<2> right(b);
  float sums[4] = {};
  multiply_add_tf32(sums, left.low, right.high);
  multiply_add_tf32(sums, left.high, right.low);
  multiply_add_tf32(sums, left.high, right.high);
#pragma unroll
  for (int i = 0; i < 4; ++i) c[i] += sums[i];
#else
  multiply_add_by_shuffles(c, a, b);
#endif
}
