// Householder QR of tall matrices with few columns, and products with its Q (LAPACK: geqr2, orm2r).
// A matrix is cut into blocks of rows, each of which fits the registers of one block of threads.
#include "tridiag/one_stage/columns.cuh"
#include "tridiag/row_blocks.cuh"
#include "tridiag/two_stage/factor.cuh"

// A block of a's rows, seen as the panel of its adjoint. Its reflectors have LENGTH entries each.
template <class T, int LENGTH>
struct AdjointPanel {
  static constexpr bool FORMS_T = false;
  static constexpr int columns = LENGTH;

  const T* a;
  T *v, *tau, *r;
  int rows, given_columns;

  INLINE T load(int i, int j) const { return j < given_columns ? conj(a[j * rows + i]) : T(0); }
  INLINE void store_l(int i, int j, T entry) const {
    r[i * rows + j] = 0;
    r[j * rows + i] = conj(entry);
  }
  INLINE void store_v(int i, int j, T entry, bool) const { v[i * LENGTH + j] = entry; }
};

// DOWN x 16 threads factor one block of rows of a, which has n columns.
template <class T, int DOWN, int COLUMNS>
__global__ void __launch_bounds__(DOWN* SIDE)
    factor_narrow(Strided<T> a, RowBlocks blocks, int n, T* v, T* tau, T* r) {
  using Panel = AdjointPanel<T, SIDE * COLUMNS>;
  using Block = PanelBlock<T, Panel, PanelInBlock<T>, DOWN, COLUMNS>;
  const Offset first = Offset(blockIdx.x) * n;
  const Panel panel = {&a(blocks.matrix(blockIdx.x), blocks.top(blockIdx.x), 0),
                       v + first * Panel::columns,
                       tau + first,
                       r + first * n,
                       n,
                       blocks.rows_of(blockIdx.x)};
  Block{static_shared<typename Block::Shared>(), panel, {}}.factor();
}

// A group of LANES lanes applies the n reflectors of one block of rows to a few columns of `given`,
// which stay in its registers. out is (matrices, blocks.rows, columns).
template <class T, int LANES, int ROWS>
__global__ void __launch_bounds__(shapes::Narrow::THREADS)
    reflect_narrow(const T* v, const T* tau, Embedded<T> given, RowBlocks blocks, Offset groups,
                   int columns, T* out) {
  using shapes::Narrow::COLUMNS;
  const Offset group = (Offset(blockIdx.x) * blockDim.x + threadIdx.x) / LANES;
  const int across = ceil_div(columns, COLUMNS), n = given.tops.height;
  const int block = min(group, groups - 1) / across, left = group % across * COLUMNS;
  HeldColumns<T, LANES, ROWS, COLUMNS> held;
#pragma unroll
  for (int r = 0; r < ROWS; ++r)
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) held.z[r][c] = given(block, held.row(r), left + c);

#pragma unroll 2
  for (Offset k = Offset(block + 1) * n - 1; k >= Offset(block) * n; --k)
    held.template reflect<0>(v + k * (LANES * ROWS), tau[k]);

  constexpr int LENGTH = Vector<T>::LENGTH;
  const int rows = group < groups ? blocks.rows_of(block) : 0;
  out += (blocks.matrix(block) * blocks.rows + blocks.top(block)) * columns + left;
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    T* const row = out + Offset(held.row(r)) * columns;
#pragma unroll
    for (int c = 0; c < COLUMNS; c += LENGTH) {
      if (held.row(r) >= rows || left + c >= columns) continue;
      Vector<T> vector;
#pragma unroll
      for (int k = 0; k < LENGTH; ++k) vector.entries[k] = held.z[r][c + k];
      if (columns % LENGTH == 0)
        *reinterpret_cast<Vector<T>*>(row + c) = vector;
      else
#pragma unroll
        for (int k = 0; k < LENGTH; ++k)
          if (left + c + k < columns) row[c + k] = vector.entries[k];
    }
  }
}
