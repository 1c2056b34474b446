// The first stage: check the input, scale it, and complete it from one triangle.
#include "common/views.cuh"
#include "scaling/mirror.cuh"

// Each block leaves the largest that it has seen off the diagonal, and the largest on it.
template <class T>
__global__ void __launch_bounds__(THREADS)
    find_largest(Triangle<T> a, int n, int parts, Magnitude<T>* couplings,
                 Magnitude<T>* diagonals) {
  Magnitude<T> diagonal = 0;
  search_triangle(a, n, parts, Magnitude<T>(0), couplings, [&](T entry, int, int i, int j) {
    const Magnitude<T> size = magnitude(entry);
    diagonal = max(diagonal, i == j ? size : 0);
    return i == j ? 0 : size;
  });
  __syncthreads();
  diagonal = WarpSet::whole_block().maximum(diagonal, static_shared<Magnitude<T>[WARPS]>());
  if (threadIdx.x == 0) diagonals[blockIdx.x] = diagonal;
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    scale_and_mirror(Triangle<T> a, int n, int parts, const Magnitude<T>* couplings,
                     const Magnitude<T>* diagonals, Scaled<T> out) {
  MirroredTile<T> tile(a, n);
  tile.load();
  const auto scaled = reduction_scaling<T>(largest_of_parts(diagonals, tile.matrix, parts),
                                           largest_of_parts(couplings, tile.matrix, parts));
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
