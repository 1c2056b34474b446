// Finds the order in which the rows of each matrix are reduced (see sort.cuh), and puts the rows of
// the eigenvectors back in the caller's order. scale.cu moves the matrix's own entries.
#include "scaling/largest.cuh"
#include "scaling/orient.cuh"
#include "scaling/sort.cuh"

// A block finds the keys of 32 rows, which are those of the matrix once it is scaled. A row has one
// part along a stored row and one down a stored column. Reading ends as soon as a row is large.
template <class T>
__global__ void __launch_bounds__(THREADS)
    measure_rows(Triangle<T> a, int n, Largest<T> largest, Magnitude<T>* keys) {
  constexpr int IN_FLIGHT = 8;
  const int strips = ceil_div(n, 32), top = blockIdx.x % strips * 32;
  const int own = min(top + lane_index(), n - 1);
  const Offset matrix = blockIdx.x / strips;
  const T diagonal = a(matrix, own, own);
  const Scaling<T> scaled = largest.scaling(matrix);
  const auto entry = [&](int i, int j) { return scaled(a.either(matrix, i, j)); };
  RowSize<T> size = {magnitude(scaled(diagonal))};

  if (__any_sync(ALL_LANES, !size.is_large())) {
    const int begin = a.lower ? top : 0, bottom = a.lower ? n : min(top + 32, n);
    for (int first = begin + warp_index() * IN_FLIGHT;
         first < bottom && __any_sync(ALL_LANES, !size.is_large()); first += WARPS * IN_FLIGHT)
#pragma unroll
      for (int m = 0; m < IN_FLIGHT; ++m) size.add(entry(min(first + m, bottom - 1), own));
    const unsigned small = __ballot_sync(ALL_LANES, !size.is_large());
    for (int lane = warp_index(); lane < 32; lane += WARPS) {
      if (!(small >> lane & 1)) continue;
      const int i = min(top + lane, n - 1), end = a.lower ? i + 1 : n;
      RowSize<T> part = {0};
      for (int first = a.lower ? 0 : i; first < end && !__any_sync(ALL_LANES, part.is_large());
           first += 32 * IN_FLIGHT)
#pragma unroll
        for (int m = 0; m < IN_FLIGHT; ++m)
          part.add(scaled(a(matrix, i, min(first + 32 * m + lane_index(), end - 1))));
      part = {0, group_max<32>(part.largest), bool(__any_sync(ALL_LANES, part.has_zero))};
      if (lane_index() == lane) size.add(part);
    }

    struct Part {
      Magnitude<T> largest;
      bool has_zero;
    };
    auto& parts = static_shared<Part[32][WARPS + 1]>()[lane_index()];
    parts[warp_index()] = {size.largest, size.has_zero};
    __syncthreads();
    for (int warp = 1; warp < WARPS && warp_index() == 0; ++warp)
      size.add(RowSize<T>{0, parts[warp].largest, parts[warp].has_zero});
  }
  if (top + threadIdx.x < min(top + 32, n)) keys[matrix * n + own] = size.key(own, n, entry);
}

// A thread finds the place of one row. `sorts` gets whether the matrix is sorted at all.
template <class T>
__global__ void __launch_bounds__(THREADS)
    rank_rows(const Magnitude<T>* keys, int n, int* rows, int* sorts) {
  const int parts = ceil_div(n, THREADS), i = blockIdx.x % parts * THREADS + threadIdx.x;
  const Offset matrix = blockIdx.x / parts;
  keys += matrix * n;
  const bool is_sorted = needs_sorting<T>(n, keys);
  if (i == 0) sorts[matrix] = is_sorted;
  if (i < n) rows[matrix * n + (is_sorted ? place_by_key<T>(i, n, keys) : i)] = i;
}

// By a whole block.
INLINE bool moves_any(const int* rows, int n) {
  bool moves = false;
  for (int i = threadIdx.x; i < n; i += blockDim.x) moves |= rows[i] != i;
  return __syncthreads_or(moves);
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

// The same in one pass, where a block's registers hold 2^log_width whole eigenvectors. It also
// reverses the rows if they are `upside_down`, and gives the vectors their signs as `finish` would.
template <class T>
__global__ void __launch_bounds__(RESTORING_THREADS, 2)
    restore_and_orient(T* v, const int* rows, int n, int k, int log_width, int upside_down) {
  constexpr int HELD = RESTORING_BYTES / sizeof(T);
  const int strips = ((k - 1) >> log_width) + 1, step = blockDim.x >> log_width;
  const int column = (blockIdx.x % strips << log_width) + (threadIdx.x & ((1 << log_width) - 1));
  const int top = threadIdx.x >> log_width, end = column < k ? n : 0;
  const Offset matrix = blockIdx.x / strips;
  struct Places {
    short of_row[RESTORING_THREADS * RESTORING_BYTES / SECTOR_BYTES], first_row;
  };
  auto& places = static_shared<Places>();
  bool moves = false;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    const int place = upside_down ? n - 1 - rows[matrix * n + i] : rows[matrix * n + i];
    places.of_row[i] = place, moves |= place != i;
    if (place == 0) places.first_row = i;
  }
  if (!__syncthreads_or(moves) && !upside_down) return;
  v += matrix * n * k + column;
  const Orientation<T> orientation(end ? v[places.first_row * k] : T(0));
  T held[HELD];
#pragma unroll
  for (int m = 0, i = top; m < HELD; ++m, i += step) held[m] = i < end ? v[i * k] : T(0);
  __syncthreads();
#pragma unroll
  for (int m = 0, i = opaque(top); m < HELD; ++m, i += step)
    if (i < end) v[places.of_row[i] * k] = orientation(held[m], places.of_row[i] == 0);
}
