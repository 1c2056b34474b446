// The copies before and after the QR factorisation of a tall matrix's blocks of rows. Each block is
// factored as the L Q of its adjoint, so that the reflectors are rows. A block of threads takes one
// patch of a matrix: see scaling/patches.cuh.
#include "scaling/general.cuh"
#include "scaling/patches.cuh"
#include "tridiag/row_blocks.cuh"

// out is the adjoint of each block of a's rows, scaled, with zeros where the last block ends early.
// The last patches are copied first, since the pass before this one has left them in L2.
template <class T>
__global__ void __launch_bounds__(THREADS)
    copy_adjoint(Strided<T> a, RowBlocks blocks, ScalingsFound scalings, Patches patches,
                 RowMajor<T> out) {
  const unsigned index = gridDim.x - 1 - blockIdx.x;
  const int block = index / unsigned(patches.count), rows = blocks.rows_of(block);
  const T* const from = &a(blocks.matrix(block), blocks.top(block), 0);
  T* const to = &out(block, 0, 0);
  const Scaling<T> scaled = scalings.of<T>(blocks.matrix(block));
  Patch<T>(patches, index % unsigned(patches.count))
      .move(
          order_in_memory(a), Along::COLUMNS,
          [&](Entry own) {
            return own.row() < rows ? from[own.offset(a.row_stride, a.column_stride)] : T(0);
          },
          [&](T x, Entry own) { to[own.offset(Offset(1), out.row_stride)] = conj(scaled(x)); });
}

// Takes R = L^H out of the factored rows, and leaves the reflectors' ones and zeros in its place.
template <class T>
__global__ void __launch_bounds__(THREADS)
    take_triangle(RowMajor<T> rows, Patches patches, RowMajor<T> r) {
  const int block = blockIdx.x / unsigned(patches.count);
  const Patch<T> patch(patches, blockIdx.x % unsigned(patches.count));
  const auto stored = [&](Entry own) -> T& { return rows(block, own.column(), own.row()); };
  patch.move(
      Along::COLUMNS, Along::ROWS,
      [&](Entry own) { return own.row() <= own.column() ? conj(stored(own)) : T(0); },
      [&](T x, Entry own) { r(block, own.row(), own.column()) = x; });
  patch.each(Along::COLUMNS, [&](Entry own) {
    if (own.row() <= own.column()) stored(own) = T(own.row() == own.column());
  });
}

// Writes out the matrices that `Embedded` describes, which the blocks' Q then multiply.
template <class T>
__global__ void __launch_bounds__(THREADS)
    embed_rows(Embedded<T> given, Patches patches, RowMajor<T> out) {
  const int block = blockIdx.x / unsigned(patches.count);
  Patch<T>(patches, blockIdx.x % unsigned(patches.count))
      .move(
          Along::ROWS, Along::ROWS,
          [&](Entry own) { return given(block, own.row(), own.column()); },
          [&](T x, Entry own) { out(block, own.row(), own.column()) = x; });
}
