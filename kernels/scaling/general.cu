// The first and the last stage of the SVD: scale matrices of any shape by a power of two, and undo
// that on the results. A block takes a *patch* of a matrix at a time: see patches.cuh.
// stedc/scaling/general.py is the twin.
#include "scaling/finish.cuh"
#include "scaling/general.cuh"
#include "scaling/orient.cuh"
#include "scaling/patches.cuh"

// `parts` blocks share a matrix's patches, and each stores the largest entry that it has seen. If
// `parts` is 1, the block stores the matrix's exponent and status in `out` instead.
template <class T>
__global__ void __launch_bounds__(THREADS)
    find_largest_general(Strided<T> a, Patches patches, int parts, Magnitude<T>* largest,
                         ScalingsFound out) {
  const T* const from = &a(blockIdx.x / parts, 0, 0);
  Magnitude<T> found = 0;
  for (int index = blockIdx.x % parts; index < patches.count; index += parts) {
    T entries[Patch<T>::PER_THREAD];
    Patch<T>(patches, index).load(order_in_memory(a), entries, [&](Entry own) {
      return from[own.offset(a.row_stride, a.column_stride)];
    });
#pragma unroll
    for (const T entry : entries) found = max(found, magnitude(entry));
  }
  found = WarpSet::whole_block().maximum(found, static_shared<Magnitude<T>[WARPS]>());
  if (threadIdx.x > 0) return;
  const Scaling<T> scaled(found);
  if (parts > 1)
    largest[blockIdx.x] = found;
  else
    out.exponent[blockIdx.x] = scaled.exponent, out.info[blockIdx.x] = scaled.info();
}

// A block copies and scales one patch. The first blocks take the last patches, which the search for
// the largest entry has left in L2.
template <class T>
__global__ void __launch_bounds__(THREADS)
    scale_general(Strided<T> a, Patches patches, ScalingsFound scalings, T* out) {
  const unsigned block = gridDim.x - 1 - blockIdx.x, matrix = block / unsigned(patches.count);
  const T* const from = &a(matrix, 0, 0);
  T* const to = out + matrix * patches.rows * patches.columns;
  const Scaling<T> scaled = scalings.of<T>(matrix);
  Patch<T>(patches, block % unsigned(patches.count))
      .move(
          order_in_memory(a), Along::ROWS,
          [&](Entry own) { return from[own.offset(a.row_stride, a.column_stride)]; },
          [&](T x, Entry own) { to[own.offset(patches.columns, Offset(1))] = scaled(x); });
}

template <class Real>
struct AscendingValues {
  const Real* s;
  Offset stride, count;
};

struct TreeStatus {
  const int *tree_exponent, *converged, *input_exponent, *input_info;
};

// Singular vectors in columns, in the order of the ascending values. Any further ones come last.
template <class T>
struct Side {
  Strided<T> vectors;
  Patches patches;  // a count of 0 if no vectors are wanted
};

// Stores the singular triplets in descending order. A block writes one patch of u or of vh, and a
// matrix's first block also its singular values and its status. A `wide` matrix was solved as its
// transpose, so its vectors are conjugated here.
template <class T>
__global__ void __launch_bounds__(THREADS)
    finish_svd(AscendingValues<RealOf<T>> values, TreeStatus found, Side<T> left, Side<T> right,
               int wide, SingularSolution<T> out) {
  const int k = values.count;
  const unsigned blocks = max(1, int(left.patches.count + right.patches.count));
  const Offset matrix = blockIdx.x / blocks;
  const int index = blockIdx.x % blocks;
  const int tree_exponent = found.tree_exponent[matrix], exponent = found.input_exponent[matrix];
  const int input_info = found.input_info[matrix], converged = found.converged[matrix];
  const RealOf<T>* const descending = values.s + matrix * values.stride + k - 1;
  const RealOf<T> largest = *descending;
  const auto unscaled = [&](RealOf<T> s) {
    return times_any_power_of_two(s, tree_exponent + exponent);
  };
  // It is called only once the vectors' loads are under way, so that a block waits once.
  const auto status = [&] {
    return status_of<T>(input_info == SOLVED, converged, magnitude(unscaled(largest)));
  };

  if (out.u) {
    const bool is_left = index < left.patches.count;
    const Side<T> side = is_left ? left : right;
    const Patch<T> patch(side.patches, is_left ? index : index - left.patches.count);
    const auto turned = [&](T x) { return wide ? conj(x) : x; };
    // A thread's entries all lie in one column, since the width of a patch divides the block.
    const int j = min(patch.first_entry(Along::ROWS).first_column, patch.columns - 1);
    const int source = j < k ? k - 1 - j : j;
    const T* const vector = &side.vectors(matrix, 0, source);
    const T first = is_left && j >= k ? T(1) : right.vectors(matrix, 0, source);
    const Offset down = is_left ? patch.columns : 1, across = is_left ? 1 : patch.rows;
    T* const results = (is_left ? out.u : out.vh) + matrix * patch.rows * patch.columns;

    T held[Patch<T>::PER_THREAD];
    patch.load(Along::ROWS, held,
               [&](Entry own) { return vector[own.offset(side.vectors.row_stride, Offset(0))]; });
    Orientation<T> orientation(turned(first));
    const bool failed = status() != SOLVED;
    if (failed) orientation.factor = not_a_number<T>();
    const bool has_first = !is_left && !failed && patch.first_entry(Along::ROWS).first_row == 0;
#pragma unroll
    for (int step = 0; step < Patch<T>::PER_THREAD; ++step)
      held[step] = orientation(turned(held[step]), step == 0 && has_first);
    patch.store(Along::ROWS, is_left ? Along::ROWS : Along::COLUMNS, held,
                [&](T x, Entry own) { results[own.offset(down, across)] = is_left ? x : conj(x); });
  }
  if (index > 0) return;
  if (threadIdx.x == 0) out.info[matrix] = status();
  for (int j = threadIdx.x; j < k; j += THREADS)
    out.s[matrix * k + j] = status() ? not_a_number<RealOf<T>>() : unscaled(descending[-j]);
}
