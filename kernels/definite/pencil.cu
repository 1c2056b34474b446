// The reduction of a pencil (A, U^H U) to the standard problem C = U^-H A U^-1 (LAPACK: sygst), and
// the passes that a large pencil needs between its GEMMs and triangular solves.
// stedc/definite/pencil.py is the twin.
#include "common/tiles.cuh"
#include "definite/standard.cuh"
#include "definite/tiles.cuh"
#include "scaling/mirror.cuh"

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

// Replaces A by (A + A^H) / 2 or, with `from_lower`, mirrors its lower triangle. A block takes a
// tile and its mirror image.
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

// out = x^H or, with `goes_on`, out = 2 x^H - out. A block takes a tile of x, which is (rows,
// columns).
template <class T>
__global__ void __launch_bounds__(THREADS)
    copy_adjoint(RowMajor<T> x, int rows, int columns, RowMajor<T> out, int goes_on) {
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
    if (left + i < columns && top + j < rows) {
      T& entry = out(matrix, left + i, top + j);
      entry = goes_on ? fma(RealOf<T>(2), conj(tile[j][i]), -entry) : conj(tile[j][i]);
    }
}

// Starts a sum as tile (i, j) of the upper triangle of x, scaled by the rows' exponents if there
// are any. Returns whether this thread's entries are finite.
template <class T>
INLINE bool start_scaled(TileSum<T>& sum, Triangle<T> x, RowExponents rows, int matrix, int n,
                         int i, int j, int lift) {
  const int top = i * TILE_SIDE, left = j * TILE_SIDE;
  const Offset down = x.lower ? x.stored.column_stride : x.stored.row_stride;
  const Offset across = x.lower ? x.stored.row_stride : x.stored.column_stride;
  const T* first = &x.stored(matrix, x.lower ? left : top, x.lower ? top : left);
  sum.start(n - top, n - left, i == j, [&](int row, int column) {
    const bool is_read = top + row <= left + column && left + column < n;
    return is_read ? first[row * down + column * across] : T(0);
  });
  if (!rows.values) return true;
  Magnitude<T> largest = 0;
  sum.for_each([&](int row, int column, T& entry) {
    const int k = rows(matrix, min(top + row, n - 1)) + rows(matrix, min(left + column, n - 1));
    entry = x.entry(x.lower ? conj_no_ftz(entry) : entry, top + row, left + column);
    largest = max(largest, magnitude(entry));
    entry = times_any_power_of_two(entry, k + lift);
  });
  return is_finite<T>(largest);
}

// A block forms one tile of C, or of U if B is factored too, straight from the caller's triangles.
// `Standard` says which steps are taken. If B is factored, the tickets take a row of U's tiles and
// then the same row of C's, so C is formed close behind U. `largest` is what
// `find_largest_exponent` found for A, and out.info must start as zeros.
template <class T, int BYTES>
__global__ void __launch_bounds__(TILE_THREADS<T>, TILE_SHARING<T>)
    standardize_tiles(Triangle<T> a, Triangle<T> b, int n, const int* largest, int parts,
                      Standard<T> out, Counters counters) {
  TileWork<T> work = TileWork<T>::template within<BYTES>();
  const Ticket ticket(counters, work.shared.ticket);
  const int side = counters.rows, matrix = ticket.matrix, i = ticket.row;
  const int first_of_c = out.factors() ? side : 0;
  const bool is_of_u = ticket.place < first_of_c;
  const int j = is_of_u ? ticket.place : (i + ticket.place) % side;  // the diagonal first
  if (is_of_u && j < i) return;
  const Patch<T> c = Patch<T>::of(out.c, matrix, n, n), u = Patch<T>::of(out.u, matrix, n, n);
  Progress of_u_i = ticket.column(i), of_u_j = ticket.column(j);
  const bool lifts = out.scales() && !is_of_u;
  const int lift = lifts ? lift_to_top<T>(largest_of_parts(largest, matrix, parts)) : 0;
  if (lifts && i == 0 && j == 0 && threadIdx.x == 0) out.exponent[matrix] = -lift;
  if (i <= j && !start_scaled(work.sum, is_of_u ? b : a, out.rows, matrix, n, i, j, lift))
    out.info[matrix] = NOT_FINITE;
  if (is_of_u) {
    factor_tile(work, u, u.column_of_tiles(j), i, j, of_u_i, of_u_j, 0, out.minor[matrix]);
  } else {
    const auto await_u = [&](int k) {
      if (out.factors()) of_u_i.await(k + 1), of_u_j.await(i <= j ? k + 1 : 0);
    };
    const Progress of_i = ticket.column(first_of_c + i), of_j = ticket.column(first_of_c + j);
    divide_tile(work, c, u, i, j, of_i, of_j, await_u);
  }
  ticket.column(is_of_u ? j : first_of_c + j).advance();
}
