// The first and the last stage: check and scale the input, and undo that on the result.
#include "scaling/mirror.cuh"
#include "scaling/orient.cuh"

template <class T>
__global__ void __launch_bounds__(THREADS)
    find_largest(Triangle<T> a, int n, int parts, Magnitude<T>* largest) {
  search_triangle(a, n, parts, Magnitude<T>(0), largest,
                  [&](int matrix, int i, int j) { return magnitude(a(matrix, i, j)); });
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    scale_and_mirror(Triangle<T> a, int n, int parts, const Magnitude<T>* largest, Scaled<T> out) {
  MirroredTile<T> tile(a, n);
  tile.load();
  const Scaling<T> scaled(largest_of_parts(largest, tile.matrix, parts));
  if (tile.leads()) {
    out.exponent[tile.matrix] = scaled.exponent;
    out.info[tile.matrix] = scaled.info();
  }
  tile.store(out.a, [&](T entry, int, int) { return scaled(entry); });
}

// Puts the rows and the columns of each matrix in reverse, in place. A thread swaps two entries.
template <class T>
__global__ void reverse_matrices(T* a, Offset batch, Offset entries) {
  const Offset index = Offset(blockIdx.x) * THREADS + threadIdx.x, pairs = entries / 2;
  if (index >= batch * pairs) return;
  a += index / pairs * entries;
  const Offset i = index % pairs;
  const T first = a[i], second = a[entries - 1 - i];
  a[i] = second, a[entries - 1 - i] = first;
}

template <class T>
__global__ void scale_entries(const T* x, Offset count, int exponent, T* out) {
  const Offset i = Offset(blockIdx.x) * THREADS + threadIdx.x;
  if (i < count) out[i] = times_power_of_two(x[i], exponent);
}

// What one scaling left of each matrix; null if it did not take place.
struct ScalingRecord {
  const int *exponent, *info;
};

// A block orients 32 of one matrix's k eigenvectors, or fills them with NaN. A matrix's first block
// also scales its eigenvalues back.
template <class T>
__global__ void __launch_bounds__(THREADS)
    finish(const RealOf<T>* w, int w_stride, const int* converged, ScalingRecord first,
           ScalingRecord second, int n, int k, int upside_down, Solution<T> out) {
  const int strips = out.v ? ceil_div(k, 32) : 1, left = blockIdx.x % strips * 32;
  const Offset matrix = blockIdx.x / strips;
  const int exponent = first.exponent[matrix] + (second.info ? second.exponent[matrix] : 0);
  const bool finite = first.info[matrix] == SOLVED && !(second.info && second.info[matrix]);
  const bool failed = out.store_eigenvalues(matrix, k, w + matrix * w_stride, exponent, finite,
                                            converged[matrix], left == 0);
  if (out.v)
    orient_columns(out.v + matrix * n * k, n, k, left, upside_down, failed,
                   [&](T entry, int) { return failed ? not_a_number<T>() : entry; });
}

// A warp copies one row into a contiguous batch of matrices.
template <class From, class To>
__global__ void copy_rows(Strided<From> from, Offset total_rows, int rows, int columns, To* to) {
  const Offset row = Offset(blockIdx.x) * WARPS + warp_index();
  if (row >= total_rows) return;
#pragma unroll 4
  for (int column = lane_index(); column < columns; column += 32)
    to[row * columns + column] = from(row / rows, row % rows, column);
}
