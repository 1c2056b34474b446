// Sorts the rows of full matrices by size, and restores those of their eigenvectors.
#include "scaling/orient.cuh"
#include "scaling/sort.cuh"

// With one part to a matrix, a launch takes all steps. Otherwise it takes the given one.
template <class T>
__global__ void __launch_bounds__(STRIP_THREADS)
    sort_rows(T* a, int n, int parts, int step, Magnitude<T>* keys, RealOf<T>* diagonal,
              int* rows) {
  const Offset first = Offset(blockIdx.x / parts) * n;
  const RowSorter<T> sorter = {
      a + first * n,           n,    n, keys + first, rows + first, diagonal + first,
      int(blockIdx.x % parts), parts};
  if (parts == 1)
    sorter.take_all_steps();
  else
    sorter.take_step(step);
}

// A block takes 32 of one matrix's k eigenvectors: a lane takes a column, and the warps take turns
// at the rows. They scatter the rows to `scratch`, which has the shape of v, and copy them back.
template <class T>
__global__ void __launch_bounds__(STRIP_THREADS)
    restore_rows(T* v, const int* rows, int n, int k, T* scratch) {
  const int strips = ceil_div(k, 32), column = blockIdx.x % strips * 32 + lane_index();
  const Offset first = Offset(blockIdx.x / strips) * n;
  rows += first;
  if (!moves_any(rows, n)) return;
  const auto copy = [&](const T* __restrict__ from, T* __restrict__ to, const int* places) {
#pragma unroll 8
    for (int i = warp_index(); i < n && column < k; i += blockDim.x / 32)
      to[(first + (places ? places[i] : i)) * k + column] = from[(first + i) * k + column];
  };
  copy(v, scratch, rows);
  __syncthreads();
  copy(scratch, v, nullptr);
}
