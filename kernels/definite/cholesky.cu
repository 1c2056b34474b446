// The parts of a blocked Cholesky factorisation and of triangular solves that are not GEMMs.
#include "common/views.cuh"
#include "definite/cholesky.cuh"

constexpr int MOST_ROWS = 128;  // of one substitution

// A warp loads the tile of U from (top, left) on. Beyond order n, U counts as the identity.
template <class T>
INLINE void load_tile(DiagonalBlock<T>& tile, RowMajor<T> u, Offset matrix, int n, int top,
                      int left) {
  const int j = lane_index();
  __syncwarp();
#pragma unroll 8
  for (int i = 0; i < BLOCK; ++i) {
    if (top + i <= left + j && left + j < n)
      start_copy(&tile[i][j], &u(matrix, top + i, left + j));
    else
      tile[i][j] = T(top + i == left + j);
  }
  finish_copies();
  __syncwarp();
}

// A warp factors the diagonal block from row `start` on. `info` keeps each matrix's first failure.
template <class T>
__global__ void __launch_bounds__(32) factor_block(RowMajor<T> block, int n, int start, int* info) {
  auto& u = static_shared<DiagonalBlock<T>>();
  const int j = threadIdx.x;
  load_tile(u, block, blockIdx.x, n, 0, 0);
  const int failed = factor_in_warp<T>(u, n);
#pragma unroll 8
  for (int i = 0; i < BLOCK; ++i)
    if (i <= j && j < n) block(blockIdx.x, i, j) = u[i][j];
  if (j == 0 && (start == 0 || info[blockIdx.x] == 0))
    info[blockIdx.x] = failed ? start + failed : 0;
}

// A warp clears one row left of the diagonal. A matrix that failed becomes the identity.
template <class T>
__global__ void complete_factor(T* u, Offset total_rows, int n, const int* info) {
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index();
  if (row >= total_rows) return;
  const int i = row % n, end = info[row / n] ? n : i;
  for (int j = lane_index(); j < end; j += 32) u[row * n + j] = j == i ? 1 : 0;
}

// Minus the coefficient of unknown k in equation i.
template <bool ADJOINT, class T>
INLINE T multiplier(const DiagonalBlock<T>& tile, int i, int k) {
  return ADJOINT ? -conj(tile[k][i]) : -tile[i][k];
}

// A thread solves for its column in the first `rows` rows of a diagonal tile.
template <bool ADJOINT, class T>
INLINE void solve_tile(const DiagonalBlock<T>& tile, int rows, T (&own)[BLOCK]) {
#pragma unroll
  for (int step = 0; step < BLOCK; ++step) {
    const int k = ADJOINT ? step : BLOCK - 1 - step;
    if (k >= rows) continue;
    own[k] = divided(own[k], real(tile[k][k]));
#pragma unroll
    for (int i = 0; i < BLOCK; ++i)
      if (ADJOINT ? i > k : i < k)
        own[i] = fma_no_ftz(multiplier<ADJOINT>(tile, i, k), own[k], own[i]);
  }
}

// A block solves U x = b, or U^H x = b, for 32 columns in place, by substitution (BLAS: trsm).
// A lane keeps 32 rows of one column in registers, and each warp has one tile of shared memory:
//
//     U^H         x
//     0 . . .   warp 0
//     0 1 . .   warp 1     (the numbers are the steps; for U they run upwards)
//     0 1 2 .   warp 2
//     0 1 2 3   warp 3
//
// In step t, warp t solves its rows and leaves them in its tile, which it needs no more. Each later
// warp meanwhile loads its tile of step t, and then subtracts that tile times those rows.
// `gap` columns of x, from `gap_start` on, are left out and not counted.
template <class T, bool ADJOINT>
__global__ void __launch_bounds__(MOST_ROWS)
    substitute(RowMajor<T> u, int n, RowMajor<T> x, int columns, int gap_start, int gap) {
  const int warps = blockDim.x / 32, warp = warp_index(), top = warp * BLOCK;
  const int strips = ceil_div(columns, 32), index = blockIdx.x % strips * 32 + lane_index();
  const int column = index < gap_start ? index : index + gap;
  const int rows = index < columns ? min(BLOCK, n - top) : 0;
  const Offset matrix = blockIdx.x / strips;
  auto* tiles = dynamic_shared<DiagonalBlock<T>>(warps);
  auto& tile = tiles[warp];

  T own[BLOCK];
#pragma unroll
  for (int i = 0; i < BLOCK; ++i) own[i] = i < rows ? x(matrix, top + i, column) : T(0);
  for (int step = 0; step < warps; ++step) {
    const int t = ADJOINT ? step : warps - 1 - step;
    const bool later = ADJOINT ? warp > t : warp < t;
    if (later || warp == t) load_tile(tile, u, matrix, n, min(top, t * BLOCK), max(top, t * BLOCK));
    if (warp == t) {
      solve_tile<ADJOINT>(tile, min(BLOCK, n - top), own);
      __syncwarp();
#pragma unroll
      for (int i = 0; i < BLOCK; ++i) {
        tile[i][lane_index()] = own[i];
        if (i < rows) x(matrix, top + i, column) = own[i];
      }
    }
    __syncthreads();
#pragma unroll 4
    for (int k = 0; later && k < BLOCK; ++k) {
      const T solved = tiles[t][k][lane_index()];
#pragma unroll
      for (int i = 0; i < BLOCK; ++i)
        own[i] = fma_no_ftz(multiplier<ADJOINT>(tile, i, k), solved, own[i]);
    }
  }
}
