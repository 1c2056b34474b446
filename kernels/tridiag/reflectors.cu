// The triangular factors of blocks of reflectors: H_0 H_1 ... = I - V T V^H (LAPACK: larft).
//
// T[i][k] = -tau[k] * sum(T[i][l] * gram[l][k] for i <= l < k), so rows do not depend on each
// other, and a warp takes one. Nothing is divided by tau, which may be 0.
#include "common/collectives.cuh"

// gram and t are (matrices, blocks, BLOCK, BLOCK). The last block may hold fewer reflectors.
template <class T, int BLOCK>
__global__ void triangular_factors(const T* gram, const T* tau, int tau_stride, int reflectors,
                                   T* t) {
  constexpr int OWN = BLOCK / 32;
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index(), block = row / BLOCK;
  const int blocks = ceil_div(reflectors, BLOCK), first = block % blocks * BLOCK;
  const int count = min(BLOCK, reflectors - first), i = row % BLOCK, lane = lane_index();
  gram += block * BLOCK * BLOCK;
  tau += block / blocks * tau_stride + first;

  T sums[OWN];
#pragma unroll
  for (int m = 0; m < OWN; ++m) sums[m] = m * 32 + lane == i ? -1 : 0;
#pragma unroll
  for (int m = 0; m < OWN; ++m) {
    const T factor = m * 32 + lane < count ? -tau[m * 32 + lane] : T(0);
#pragma unroll 4
    for (int l = max(i, m * 32); l < min(count, m * 32 + 32); ++l) {
      const T entry = from_lane(factor * sums[m], l % 32);
#pragma unroll
      for (int later = m; later < OWN; ++later) {
        const int k = later * 32 + lane;
        if (k > l && k < count) sums[later] = fma(entry, gram[l * BLOCK + k], sums[later]);
      }
    }
    t[row * BLOCK + m * 32 + lane] = factor * sums[m];
  }
}
