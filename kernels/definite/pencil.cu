// The adjoint and the Hermitian part of square matrices, in place.
#include "common/collectives.cuh"
#include "common/tiles.cuh"

constexpr int THREADS = 256, WARPS = THREADS / 32;

// visit(entry, t, i, j) for entry (i, j) of a tile (t = 0) and of its mirror image (t = 1).
template <class T, class Visit>
INLINE void for_each_in_pair(T* a, int n, TilePair pair, Visit visit) {
#pragma unroll
  for (int m = 0; m < 2 * TILE / WARPS; ++m) {
    const int t = m % 2, i = m / 2 * WARPS + warp_index(), j = lane_index();
    const int row = (t ? pair.high : pair.low) * TILE + i;
    const int column = (t ? pair.low : pair.high) * TILE + j;
    if (row < n && column < n) visit(a[Offset(row) * n + column], t, i, j);
  }
}

// A block takes a tile and its mirror image. It leaves A^H, or with AVERAGE (A + A^H) / 2.
template <class T, bool AVERAGE>
__global__ void __launch_bounds__(THREADS) exchange_tiles(T* a, int n) {
  auto& tiles = static_shared<T[2][TILE][TILE + 1]>();
  const int side = ceil_div(n, TILE), pairs = side * (side + 1) / 2;
  const TilePair pair = tile_pair(blockIdx.x % pairs);
  a += Offset(blockIdx.x / pairs) * n * n;
  for_each_in_pair(a, n, pair, [&](T entry, int t, int i, int j) { tiles[t][i][j] = entry; });
  __syncthreads();
  for_each_in_pair(a, n, pair, [&](T& entry, int t, int i, int j) {
    const T mirrored = conj(tiles[1 - t][j][i]);
    entry = AVERAGE ? RealOf<T>(0.5) * (tiles[t][i][j] + mirrored) : mirrored;
  });
}
