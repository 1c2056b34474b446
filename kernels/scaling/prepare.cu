// The stages `scale` and `sort_rows` in one pass over memory, for matrices whose triangle fits a
// block's shared memory. A block takes a matrix. Each thread keeps to one column, and the threads
// of a column take turns at its rows.
#include "common/views.cuh"
#include "scaling/sort.cuh"

template <class T>
struct PackedTriangle {
  const Triangle<T> a;
  T* entries;

  INLINE T& at(unsigned i, unsigned j) const {
    return entries[max(i, j) * (max(i, j) + 1) / 2 + min(i, j)];
  }
  // Of the whole matrix.
  INLINE T operator()(int i, int j) const {
    const T entry = a.entry(at(i, j), i, j);
    return a.holds(i, j) ? entry : conj_no_ftz(entry);
  }
};

// With `lower_only`, a warp starts near the diagonal, and leaves what lies above unwritten.
template <class T>
__global__ void __launch_bounds__(1024)
    scale_and_sort(Triangle<T> a, int n, int lower_only, Scaled<T> out, int* out_rows) {
  const Offset matrix = blockIdx.x;
  const int width = 32 * ceil_div(n, 32), step = blockDim.x / width;
  const int j = threadIdx.x % width, top = threadIdx.x / width, end = j < n ? n : 0;
  constexpr int SCRATCH = 64;
  auto* const scratch = dynamic_shared<Magnitude<T>>(SCRATCH);
  const PackedTriangle<T> whole = {a, reinterpret_cast<T*>(scratch + SCRATCH)};
  const T* from = &a.stored(matrix, top, j);
#pragma unroll 4
  for (int i = top; i < end; i += step, from += step * a.stored.row_stride)
    if (a.holds(i, j)) start_copy(&whole.at(i, j), from);
  finish_copies();
  __syncthreads();

  const Magnitude<T> own_diagonal = j < n ? magnitude(whole(j, j)) : 0;
  Magnitude<T> coupling = 0;
#pragma unroll 4
  for (int i = top; i < end; i += step)
    coupling = max(coupling, i == j ? 0 : magnitude(whole.at(i, j)));
  const WarpSet all = WarpSet::whole_block();
  const Magnitude<T> of_diagonal = all.maximum(own_diagonal, scratch);
  const auto scaled = reduction_scaling<T>(of_diagonal, all.maximum(coupling, scratch + 32));
  if (threadIdx.x == 0) out.exponent[matrix] = scaled.exponent, out.info[matrix] = scaled.info();

  // A row that is large in this thread's share is large. If all are, none moves.
  const auto after = [&](Magnitude<T> x) { return magnitude(scaled(bit_cast<RealOf<T>>(x))); };
  const RowSize<T> size = {after(own_diagonal), after(max(own_diagonal, coupling))};
  const auto entry = [&](int row, int column) { return scaled(whole(row, column)); };
  auto* const keys = reinterpret_cast<Magnitude<T>*>(whole.entries + n * (n + 1) / 2);
  int* const rows = reinterpret_cast<int*>(keys + n);
  const bool sorts =
      __syncthreads_or(j < n && !size.is_large()) && order_rows<T>(n, entry, keys, rows);
  if (sorts) __syncthreads();

  T* const to = out.a + matrix * n * n;
  const int column = sorts && j < n ? rows[j] : j;
  if (threadIdx.x < n) out_rows[matrix * n + j] = column;
#pragma unroll 4
  for (int i = top + (lower_only ? j / 32 * 32 / step * step : 0); i < end; i += step)
    to[i * n + j] = entry(sorts ? rows[i] : i, column);
}
