// The parts of a blocked Cholesky factorisation and of triangular solves that are not GEMMs.
#include "definite/cholesky.cuh"

// Matrices with contiguous rows.
template <class T>
struct RowMajor {
  T* data;
  Offset matrix_stride, row_stride;

  INLINE T& operator()(Offset matrix, int row, int column) const {
    return data[matrix * matrix_stride + row * row_stride + column];
  }
};

// A warp factors the diagonal block from row `start` on. `info` keeps each matrix's first failure.
template <class T>
__global__ void __launch_bounds__(32) factor_block(RowMajor<T> block, int n, int start, int* info) {
  auto& u = static_shared<DiagonalBlock<T>>();
  const int j = threadIdx.x;
  for (int i = 0; i <= j && j < n; ++i) u[i][j] = block(blockIdx.x, i, j);
  const int failed = factor_in_warp<T>(u, n);
  for (int i = 0; i <= j && j < n; ++i) block(blockIdx.x, i, j) = u[i][j];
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

// A thread solves U x = b, or U^H x = b, for one column in place, by substitution (BLAS: trsm).
template <class T, bool ADJOINT>
__global__ void substitute(RowMajor<T> block, int n, RowMajor<T> x, int columns) {
  auto& u = static_shared<DiagonalBlock<T>>();
  const int strips = ceil_div(columns, blockDim.x),
            column = blockIdx.x % strips * blockDim.x + threadIdx.x;
  const Offset matrix = blockIdx.x / strips;
  for (int i = warp_index(), j = lane_index(); i < BLOCK; i += blockDim.x / 32)
    u[i][j] = i <= j && j < n ? block(matrix, i, j) : T(i == j);
  __syncthreads();
  if (column >= columns) return;

  T own[BLOCK];
#pragma unroll
  for (int i = 0; i < BLOCK; ++i) own[i] = i < n ? x(matrix, i, column) : T(0);
#pragma unroll
  for (int step = 0; step < BLOCK; ++step) {
    const int k = ADJOINT ? step : BLOCK - 1 - step;
    if (k >= n) continue;
    x(matrix, k, column) = own[k] = divided(own[k], real(u[k][k]));
#pragma unroll
    for (int i = 0; i < BLOCK; ++i)
      if (ADJOINT ? i > k : i < k)
        own[i] = fma(ADJOINT ? -conj(u[k][i]) : -u[i][k], own[k], own[i]);
  }
}
