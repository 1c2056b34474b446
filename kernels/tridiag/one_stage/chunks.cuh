// What the two back-transformations with Z in the tensor cores' accumulators share: chunks.cu in
// double precision, and split_chunks.cu in single precision.
//
// The reflectors go in *chunks*, each as I - V T V^H, from the last chunk to the first. One kernel
// forms every T. In a second kernel a block holds a *slab*, which is some whole columns of Z, and
// the chunks stream past it through shared memory. So Z is read and written once.
#pragma once
#include "common/collectives.cuh"
#include "common/views.cuh"
#include "tridiag/fragment.cuh"

using namespace shapes::Chunks;

// Row k of a matrix of `rows` is v^H, and zero before column k. Only its first `total` rows count.
template <class T>
struct Reflectors {
  const T *rows, *tau;
  Offset matrices, n, total;
};

// A lane finds row `lane` of one chunk's T (LAPACK: larft), and calls set(k, T[lane][k]):
// T[i][k] = -tau[k] T[i][:k] gram[k][:k], where gram[k][l] is v_l^H v_k. Only the first `count`
// reflectors exist.
template <int SIZE, class T, class Gram, class Set>
INLINE void solve_for_factor(const Gram& gram, const T* tau, int count, Set set) {
  T row[SIZE];
#pragma unroll
  for (int k = 0; k < SIZE; ++k) {
    T sum = k == lane_index() ? -1 : 0;
#pragma unroll
    for (int l = 0; l < k; ++l) sum = fma(row[l], gram[k][l], sum);
    set(k, row[k] = k < count ? -tau[k] * sum : T(0));
  }
}

// out = Q z, for a real z of that many `columns`.
template <class T>
struct Transformed {
  Strided<RealOf<T>> z;
  T* out;
  Offset columns;
};

// A block's slab of WIDTH columns, and a lane's way to its own entries of that slab. A lane has two
// neighbouring real columns, or one complex column.
template <class T, int WIDTH>
struct SlabPlace {
  using Real = RealOf<T>;
  static constexpr int OWN = IS_COMPLEX<T> ? 1 : 2;

  const Transformed<T>& batch;
  const int n, warp_column, columns = batch.columns;
  const unsigned slabs = ceil_div(columns, WIDTH), matrix = blockIdx.x / slabs;
  const int column = blockIdx.x % slabs * WIDTH + warp_column + lane_index() / 4 * OWN;

  // Calls visit(first entry, second entry, whether each exists, the first one's address) for this
  // lane's rows of the fragments z. Fragment i starts at row top(i), which may be outside the
  // matrix.
  template <int COUNT, class Entry, class Top, class Visit>
  INLINE void for_each(Fragment<Real>* z, Top top, Entry* first, int stride, Visit visit) const {
    const int own = opaque(threadIdx.x) % 4 * 2;
    const unsigned ends[] = {column < columns ? n : 0u, column + 1 < columns ? n : 0u};
#pragma unroll
    for (int i = 0; i < 2 * COUNT; ++i) {
      const int row = top(i / 2) + own + i % 2;
      Real* const entries = z[i / 2].entries + i % 2;
      visit(entries[0], entries[2], unsigned(row) < ends[0], unsigned(row) < ends[1],
            first + Offset(row) * stride);
    }
  }

  // Whether one access takes both columns.
  INLINE bool is_paired(const void* data, Offset matrix_stride, Offset row_stride) const {
    const Word bytes = Word(data) | (matrix_stride | row_stride | columns) * sizeof(Real);
    return !IS_COMPLEX<T> && bytes % (2 * sizeof(Real)) == 0;
  }

  // Zeros take the place of the entries that do not exist.
  template <int COUNT, class Top>
  INLINE void load(Fragment<Real>* z, Top top) const {
    const auto [data, matrix_stride, row_stride, column_stride] = batch.z;
    const Real* const first = &batch.z(matrix, 0, column);
    if (column_stride == 1 && is_paired(data, matrix_stride, row_stride))
      for_each<COUNT>(z, top, first, row_stride,
                      [](Real& x, Real& y, bool exists, bool, const Real* from) {
                        x = y = 0;
                        if (exists) load_pair(from, x, y);
                      });
    else
      for_each<COUNT>(z, top, first, row_stride,
                      [&](Real& x, Real& y, bool has_x, bool has_y, const Real* from) {
                        x = has_x ? *from : 0;
                        y = OWN > 1 && has_y ? from[batch.z.column_stride] : 0;
                      });
  }

  template <int COUNT, class Top>
  INLINE void store(Fragment<Real>* z, Top top) const {
    T* const first = batch.out + Offset(matrix) * n * columns + column;
    if (IS_COMPLEX<T> || is_paired(batch.out, 0, 0))
      for_each<COUNT>(z, top, first, columns, [](Real x, Real y, bool exists, bool, T* to) {
        if (exists) store_pair(reinterpret_cast<Real*>(to), x, y);
      });
    else
      for_each<COUNT>(z, top, first, columns, [](Real x, Real y, bool has_x, bool has_y, T* to) {
        if (has_x) to[0] = x;
        if (has_y) to[1] = y;
      });
  }
};
