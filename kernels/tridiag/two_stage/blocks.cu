// A warp forms the T in I - V T V^H for one block of the chase's reflectors (LAPACK: larft), and
// rewrites the block in place as a FactoredBlock. With `forward`, sweeps.cu is to apply the block
// from the right, as its transpose. The reflectors are then conjugated and taken in reverse order,
// and the entries of each are reversed too.
#include "tridiag/two_stage/blocks.cuh"

template <class T>
__global__ void __launch_bounds__(32) factor_sweeps(SweepBlock<T>* blocks, int forward) {
  constexpr int SWEEPS = SweepBlock<T>::SWEEPS, PAIRS = (BANDWIDTH + SWEEPS) / 2;
  static_assert(sizeof(FactoredBlock<T>) == sizeof(SweepBlock<T>));
  struct Shared {
    T v[SWEEPS][BANDWIDTH + 2], square[SWEEPS][SWEEPS + 1];  // V^H V, and then -T
  };
  auto& [v, square] = static_shared<Shared>();
  const Offset index = blockIdx.x;
  const int lane = lane_index();
#pragma unroll
  for (int k = 0; k < SWEEPS; ++k)
    for (int i = lane; i <= BANDWIDTH; i += 32) {
      const int entry = forward && i < BANDWIDTH ? BANDWIDTH - 1 - i : i;
      start_copy(&v[k][i], &blocks[index].rows[forward ? SWEEPS - 1 - k : k][entry]);
    }
  finish_copies();
  for (int k = 0; IS_COMPLEX<T> && forward && k < SWEEPS; ++k)
    for (int i = lane; i < BANDWIDTH; i += 32) v[k][i] = conj(v[k][i]);
  __syncwarp();
  for (int entry = lane; entry < SWEEPS * SWEEPS / 2; entry += 32) {
    const int one = entry % SWEEPS, other = (one + 1 + entry / SWEEPS) % SWEEPS;
    const int l = min(one, other), k = max(one, other);
    T sum = 0;
#pragma unroll 8
    for (int i = k - l; i < BANDWIDTH; ++i) sum = fma(conj(v[l][i]), v[k][i - (k - l)], sum);
    square[l][k] = sum;
  }
  __syncwarp();
  T own[SWEEPS];
#pragma unroll
  for (int k = 0; k < SWEEPS; ++k) {
    T sum = k == lane;
#pragma unroll
    for (int l = 0; l < k; ++l) sum = fma(own[l], square[l][k], sum);
    own[k] = -v[k][BANDWIDTH] * sum;
  }
  __syncwarp();
#pragma unroll
  for (int k = 0; k < SWEEPS; ++k)
    if (lane < SWEEPS) square[lane][k] = own[k];
  __syncwarp();
  for (int pair = lane; pair < SWEEPS * PAIRS; pair += 32) {
    const int k = pair / PAIRS, i = pair % PAIRS * 2;
    const T* first = i < BANDWIDTH ? &v[k][(i - k) & (BANDWIDTH - 1)] : &square[k][i - BANDWIDTH];
    const T* second = i + 1 == k ? v[k] : first + 1;
    reinterpret_cast<FactoredBlock<T>&>(blocks[index]).set(k, i, *first, *second);
  }
}
