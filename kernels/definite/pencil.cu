// The parts of a pencil's reduction to a standard problem that are not GEMMs or substitutions.
#include "common/tiles.cuh"
#include "definite/dataflow.cuh"

using namespace shapes::Passes;

// visit(entry, t, i, j) for entry (i, j) of a tile (t = 0) and of its mirror image (t = 1).
template <class T, class Visit>
INLINE void for_each_in_pair(RowMajor<T> a, int n, TilePair pair, Visit visit) {
#pragma unroll
  for (int m = 0; m < 2 * TILE / WARPS; ++m) {
    const int t = m % 2, i = m / 2 * WARPS + warp_index(), j = lane_index();
    const int row = (t ? pair.high : pair.low) * TILE + i;
    const int column = (t ? pair.low : pair.high) * TILE + j;
    if (row < n && column < n) visit(a(0, row, column), t, i, j);
  }
}

// A block takes a tile and its mirror image, and leaves (A + A^H) / 2, or A `from_lower`.
template <class T>
__global__ void __launch_bounds__(THREADS) make_hermitian(RowMajor<T> a, int n, int from_lower) {
  auto& tiles = static_shared<T[2][TILE][TILE + 1]>();
  const int side = ceil_div(n, TILE), pairs = side * (side + 1) / 2;
  const TilePair pair = tile_pair(blockIdx.x % pairs);
  a.data += blockIdx.x / pairs * a.matrix_stride;
  for_each_in_pair(a, n, pair, [&](T entry, int t, int i, int j) { tiles[t][i][j] = entry; });
  __syncthreads();
  for_each_in_pair(a, n, pair, [&](T& entry, int t, int i, int j) {
    const T own = tiles[t][i][j], mirrored = conj(tiles[1 - t][j][i]);
    const bool is_lower = pair.low == pair.high ? i >= j : t;
    entry = !from_lower ? RealOf<T>(0.5) * (own + mirrored) : is_lower ? own : mirrored;
  });
}

// A block takes a tile of x (rows, columns).
template <class T>
__global__ void __launch_bounds__(THREADS)
    copy_adjoint(RowMajor<T> x, int rows, int columns, RowMajor<T> out) {
  auto& tile = static_shared<T[TILE][TILE + 1]>();
  const int down = ceil_div(rows, TILE), across = ceil_div(columns, TILE), j = lane_index();
  const int top = blockIdx.x / across % down * TILE, left = blockIdx.x % across * TILE;
  const Offset matrix = blockIdx.x / (down * across);
#pragma unroll
  for (int step = 0, i = warp_index(); step < TILE / WARPS; ++step, i += WARPS)
    if (top + i < rows && left + j < columns) tile[i][j] = x(matrix, top + i, left + j);
  __syncthreads();
#pragma unroll
  for (int step = 0, i = warp_index(); step < TILE / WARPS; ++step, i += WARPS)
    if (left + i < columns && top + j < rows) out(matrix, left + i, top + j) = conj(tile[j][i]);
}

// U^-H A U^-1 from the upper triangle of A to the lower one, a warp to a tile (LAPACK: sygst).
//
// This is the recursion of stedc/definite/pencil.py, a row of tiles at a time. The tiles above the
// diagonal are left halfway, as W. Those below it are the result C:
//
//     i <= j:  S = A(i, j) - sum over k < i of U(k, i)^H W(k, j) + W(k, i)^H U(k, j)
//     i == j:  C(i, i) = U(i, i)^-H S U(i, i)^-1
//     i <  j:  W(i, j) = U(i, i)^-H S - C(i, i) U(i, j) / 2
//     i >  j:  C(i, j) = U(i, i)^-H (W(j, i)^H - U(j, i)^H C(j, j) / 2
//                                    - sum over j < k < i of U(k, i)^H C(k, j))
template <class T>
__global__ void __launch_bounds__(32, TILE_SHARING<T>)
    divide_tiles(RowMajor<T> matrices, RowMajor<T> factor, int n, Counters counters) {
  const Ticket ticket(counters);
  const int i = ticket.row, j = (i + ticket.place) % int(counters.columns);  // the diagonal first
  const Patches<T> a = {matrices, ticket.matrix, n, n}, u = {factor, ticket.matrix, n, n};
  const Patch<T> own = a(i, j);
  Progress of_i = ticket.column(i), of_j = ticket.column(j);
  TileWork<T> work;
  u(i, i).template as_triangle<true>(work.shared.triangle);
  if (i > j) {
    of_i.await(j + 1);
    work.sum.start([halfway = a(j, i)](int row, int column) { return conj(halfway(column, row)); });
  } else {
    work.sum.start(own);
  }
  for (int k = i > j ? j : 0; k < i; ++k) {
    u(k, i).prefetch(), u(k, j).prefetch();
    of_j.await(k + 1);
    work.sum.template subtract<true>(u(k, i), a(k, j), k == j ? 0.5f : 1);
    if (i > j) continue;
    of_i.await(k + 1);
    work.sum.template subtract<true>(a(k, i), u(k, j));
  }
  if (i == j) {
    Square<T>& square = work.as_square();
    divide_in_warp<T>(square, work.shared.triangle, own.rows);
    own.fill_from(square);
  } else {
    work.template solve_into<true>(own);
  }
  if (i < j) {
    __syncwarp();
    work.sum.start(own);
    of_i.await(i + 1);
    work.sum.template subtract<true>(a(i, i), u(i, j), 0.5f);
    work.sum.for_each([&](int row, int column, T x) { own.set(row, column, x); });
  }
  of_j.advance();
}
