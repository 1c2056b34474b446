// The first stage of a solve: find out whether each matrix is finite, scale it by a power of two,
// and complete it from the triangle that is read. The same pass can put its rows in sorted order.
// stedc/scaling/scale.py is the twin.
#include "scaling/largest.cuh"

// Each block leaves the largest entry that it has seen off the diagonal, and the largest on it.
template <class T>
__global__ void __launch_bounds__(THREADS) find_largest(Triangle<T> a, int n, Largest<T> out) {
  Magnitude<T> diagonal = 0;
  search_triangle(a, n, out.parts, Magnitude<T>(0), out.couplings, [&](T entry, int, int i, int j) {
    const Magnitude<T> size = magnitude(entry);
    diagonal = max(diagonal, i == j ? size : 0);
    return i == j ? 0 : size;
  });
  __syncthreads();
  diagonal = WarpSet::whole_block().maximum(diagonal, static_shared<Magnitude<T>[WARPS]>());
  if (threadIdx.x == 0) out.diagonals[blockIdx.x] = diagonal;
}

// What `rank_rows` has found; null to leave the rows in their order.
struct Order {
  const int *rows, *sorts;
};

// A block takes one tile of the triangle and its mirror image. With `lower_only`, the result's
// upper triangle need not be written. `diagonal` is null unless a is `out.a` itself. A matrix that
// is sorted in place must keep its triangle until all blocks have read it, so then they write only
// the other triangle and `diagonal`, for `mirror_sorted` to complete.
template <class T>
__global__ void __launch_bounds__(THREADS)
    scale_and_mirror(Triangle<T> a, int n, Largest<T> largest, Order order, RealOf<T>* diagonal,
                     int lower_only, Scaled<T> out) {
  MirroredTile<T> tile(a, n);
  const Offset first = tile.matrix * n;
  const bool sorts = order.sorts && order.sorts[tile.matrix];
  if (!sorts && !largest.couplings) return;
  if (sorts)
    tile.load([&](int i, int j) {
      return a.either(tile.matrix, order.rows[first + i], order.rows[first + j]);
    });
  else
    tile.load();
  const Scaling<T> scaled = largest.scaling(tile.matrix);
  if (tile.leads() && out.info) {
    out.exponent[tile.matrix] = scaled.exponent;
    out.info[tile.matrix] = scaled.info();
  }
  const bool keeps_triangle = sorts && diagonal;
  tile.store(
      out.a, [&](T entry, int, int) { return scaled(entry); },
      [&](int i, int j) { return keeps_triangle ? !a.holds(i, j) : j <= i || !lower_only; });
  if (const int i = threadIdx.x;
      keeps_triangle && tile.top == tile.left && i < min(TILE, n - tile.top))
    diagonal[first + tile.top + i] = real(scaled(tile.tile[i][i]));
}

// a is the triangle that `scale_and_mirror` has written.
template <class T>
__global__ void __launch_bounds__(THREADS)
    mirror_sorted(Triangle<T> a, int n, const int* sorts, const RealOf<T>* diagonal, T* out) {
  MirroredTile<T> tile(a, n);
  if (!sorts[tile.matrix]) return;
  tile.load([&](int i, int j) {
    return i == j ? T(diagonal[tile.matrix * n + i]) : a(tile.matrix, i, j);
  });
  tile.store(out, [](T entry, int, int) { return entry; });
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

// A block checks and scales one band of `width` entries a row.
template <class T>
__global__ void scale_band(const T* band, int n, int width, Scaled<T> out) {
  const Offset first = Offset(blockIdx.x) * n * width;
  const auto entry = [&](int index) {
    const int k = index % width;
    return index / width + k >= n ? T(0) : k ? band[first + index] : T(real(band[first + index]));
  };
  Magnitude<T> diagonal = 0, coupling = 0;
  for (int i = threadIdx.x; i < n * width; i += blockDim.x) {
    const Magnitude<T> size = magnitude(entry(i));
    diagonal = max(diagonal, i % width ? 0 : size);
    coupling = max(coupling, i % width ? size : 0);
  }
  auto& scratch = static_shared<Magnitude<T>[2][32]>();
  diagonal = WarpSet::whole_block().maximum(diagonal, scratch[0]);
  coupling = WarpSet::whole_block().maximum(coupling, scratch[1]);
  const auto scaled = reduction_scaling<T>(diagonal, coupling);
  if (threadIdx.x == 0)
    out.exponent[blockIdx.x] = scaled.exponent, out.info[blockIdx.x] = scaled.info();
  for (int i = threadIdx.x; i < n * width; i += blockDim.x) out.a[first + i] = scaled(entry(i));
}
