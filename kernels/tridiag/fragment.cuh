// The eigenvectors Z in the tensor cores' accumulators, while reflectors are applied to them.
#pragma once
#include "common/fragments.cuh"

// Eight rows of a warp's columns of Z, as accumulators of the transposed product. A lane has rows
// 2 (lane % 4) and the next, as entries 0 and 1 for one column, and as 2 and 3 for another
// column, or for the imaginary parts. They can serve as a left factor without leaving the lane.
template <class Real>
struct Fragment {
  Real entries[4];

  INLINE Fragment times_i() const { return {-entries[2], -entries[3], entries[0], entries[1]}; }
  INLINE void add(Real factor, Fragment x) {
#pragma unroll
    for (int i = 0; i < 4; ++i) entries[i] = fma(factor, x.entries[i], entries[i]);
  }
};

// x in new registers, for a left factor, whose entries the tensor cores take in another order.
INLINE Fragment<double> renewed(Fragment<double> x) {
#pragma unroll
  for (double& entry : x.entries) entry = renewed(entry);
  return x;
}

// sum += a b. A lane has the entries of b in column lane / 4 that meet its own two rows of a.
INLINE void add_product(Fragment<double>& sum, Fragment<double> a, Vector<double> b) {
  const double* x = a.entries;
  multiply_add_16x8x8(sum.entries, {x[0], x[2], x[1], x[3]}, b.entries);
}

// Four fragments of float32 as a left factor of 32 terms, in two float16 halves.
struct SplitStrip {
  unsigned high[2][4], low[2][4];

  INLINE explicit SplitStrip(const Fragment<float>* x) {
#pragma unroll
    for (int i = 0; i < 8; ++i)
      Fragments<float>::split(x[i / 2].entries + i % 2 * 2, high[i / 4][i % 4], low[i / 4][i % 4]);
  }

  // Four warps start the product with the halves b from that column of cores on: see `start_six`.
  // The tensor core truncates, so it takes the small products first, and no old sums.
  template <bool TRANSPOSED, int STRIDE, int TILES>
  INLINE void start(float (&sums)[TILES][4], const HalfCore (&b)[2][4][STRIDE], int column) const {
    const auto at = [&](int half, int step) {
      return &core_at<TRANSPOSED, STRIDE>(b[half][0] + column, 0, 2 * step);
    };
    start_six<TRANSPOSED, STRIDE>(sums, {low[0], high[0], low[1], high[1], high[0], high[1]},
                                  {at(0, 0), at(1, 0), at(0, 1), at(1, 1), at(0, 0), at(0, 1)});
  }
};
