// The first and the last stage: check and scale the input, and undo that on the result.
#include "collective.cuh"
#include "scaling.cuh"
#include "tiles.cuh"

constexpr int THREADS = 256, WARPS = THREADS / 32;

// `parts` blocks share a matrix's rows, a warp to a row. Each leaves its largest magnitude.
template <class T>
__global__ void __launch_bounds__(THREADS)
    find_largest(Triangle<T> a, int n, int parts, Magnitude<T>* largest) {
  const int matrix = blockIdx.x / parts;
  Magnitude<T> found = 0;
  for (int row = blockIdx.x % parts * WARPS + warp_index(); row < n; row += parts * WARPS) {
    const int begin = a.lower ? 0 : row, end = a.lower ? row + 1 : n;
#pragma unroll 4
    for (int column = begin + lane_index(); column < end; column += 32)
      found = max(found, magnitude(a(matrix, row, column)));
  }
  found = Crew::whole_block().maximum(found, static_shared<Magnitude<T>[WARPS]>());
  if (threadIdx.x == 0) largest[blockIdx.x] = found;
}

// A block scales one tile of the triangle, and writes it and its mirror image, in place if need be.
template <class T>
__global__ void __launch_bounds__(THREADS)
    scale_and_mirror(Triangle<T> a, int n, int parts, const Magnitude<T>* largest, int even,
                     Scaled<T> out) {
  auto& tile = static_shared<T[TILE][TILE + 1]>();
  const int side = ceil_div(n, TILE), tiles = side * (side + 1) / 2, lane = lane_index();
  const Offset matrix = blockIdx.x / tiles;
  const TilePair pair = tile_pair(blockIdx.x % tiles);
  const int top = TILE * (a.lower ? pair.high : pair.low);
  const int left = TILE * (a.lower ? pair.low : pair.high);
  const auto is_read = [&](int row, int column) {
    return row < n && column < n && a.holds(row, column);
  };
#pragma unroll
  for (int step = 0; step < TILE; step += WARPS) {
    const int i = step + warp_index();
    tile[i][lane] = is_read(top + i, left + lane) ? a(matrix, top + i, left + lane) : T(0);
  }

  Magnitude<T> found = 0;
  for (int part = lane; part < parts; part += 32)
    found = max(found, largest[matrix * parts + part]);
  const Scaling<T> scaled(group_max<32>(found), even);
  if (pair.high == 0 && threadIdx.x == 0) {
    out.exponent[matrix] = scaled.exponent;
    out.info[matrix] = scaled.info();
  }
  __syncthreads();

#pragma unroll
  for (int step = 0; step < TILE; step += WARPS) {
    const int i = step + warp_index();
    if (is_read(top + i, left + lane))
      out.a[(matrix * n + top + i) * n + left + lane] = scaled(tile[i][lane]);
    if (is_read(top + lane, left + i) && top + lane != left + i)
      out.a[(matrix * n + left + i) * n + top + lane] = conj(scaled(tile[lane][i]));
  }
}

template <class T>
__global__ void scale_entries(const T* x, Offset count, int exponent, T* out) {
  const Offset i = Offset(blockIdx.x) * THREADS + threadIdx.x;
  if (i < count) out[i] = times_power_of_two(x[i], exponent);
}

// What one scaling left of each matrix; null if it did not take place.
struct Applied {
  const int *exponent, *info;
};

// A block scales one matrix's k eigenvalues back, or fills its results with NaN.
template <class T>
__global__ void finish(const RealOf<T>* w, int w_stride, const int* converged, Applied first,
                       Applied second, int n, int k, Solution<T> out) {
  const Offset matrix = blockIdx.x;
  const int exponent = first.exponent[matrix] + (second.info ? second.exponent[matrix] : 0);
  const bool finite = first.info[matrix] == SOLVED && !(second.info && second.info[matrix]);
  const int status =
      out.store_eigenvalues(matrix, k, w + matrix * w_stride, exponent, finite, converged[matrix]);
  if (status == SOLVED || !out.v) return;
  for (Offset i = threadIdx.x; i < Offset(n) * k; i += blockDim.x)
    out.v[matrix * n * k + i] = not_a_number<T>();
}

// A warp copies one row into a contiguous batch of matrices.
template <class From, class To, bool CONJUGATE>
__global__ void copy_rows(Strided<From> from, Offset total_rows, int rows, int columns, To* to) {
  const Offset row = Offset(blockIdx.x) * WARPS + warp_index();
  if (row >= total_rows) return;
#pragma unroll 4
  for (int column = lane_index(); column < columns; column += 32) {
    const From x = from(row / rows, row % rows, column);
    to[row * columns + column] = CONJUGATE ? conj(x) : x;
  }
}
