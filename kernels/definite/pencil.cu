// The parts of a pencil's reduction to a standard problem that are not GEMMs or substitutions.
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

// A block takes a tile of x (rows, columns). `goes_on` takes `out` to x^H and as far again.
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

// U^-H A U^-1 in place, a warp to a tile.
template <class T>
__global__ void __launch_bounds__(32, TILE_SHARING<T>)
    divide_tiles(RowMajor<T> matrices, RowMajor<T> factor, int n, Counters counters) {
  const Ticket ticket(counters);
  const int i = ticket.row, j = (i + ticket.place) % int(counters.columns);  // the diagonal first
  const Patches<T> a = {matrices, ticket.matrix, n, n}, u = {factor, ticket.matrix, n, n};
  TileWork<T> work;
  if (i <= j) work.sum.start(a(i, j));
  divide_tile(work, a, u, i, j, ticket.column(i), ticket.column(j), [](int) {});
  ticket.column(j).advance();
}

// Starts a sum as tile (i, j) of the upper triangle of x, scaled. Returns whether that is finite.
template <class T>
INLINE bool start_scaled(TileSum<T>& sum, Triangle<T> x, RowExponents rows, int matrix, int n,
                         int i, int j, int lift) {
  const int top = i * BLOCK, left = j * BLOCK, lane = lane_index();
  const Offset down = x.lower ? x.stored.column_stride : x.stored.row_stride;
  const Offset across = x.lower ? x.stored.row_stride : x.stored.column_stride;
  const T* first = &x.stored(matrix, x.lower ? left : top, x.lower ? top : left);
  sum.start([&](int row, int column) {
    const bool is_read = top + row <= left + column && left + column < n;
    return is_read ? first[row * down + column * across] : T(0);
  });
  const int of_row = rows(matrix, min(top + lane, n - 1)) + lift;
  const int of_column = rows(matrix, min(left + lane, n - 1));
  Magnitude<T> largest = 0;
  sum.for_each([&](int row, int column, T& entry) {
    const int k = __shfl_sync(ALL_LANES, of_row, row) + __shfl_sync(ALL_LANES, of_column, column);
    entry = x.entry(x.lower ? conj_no_ftz(entry) : entry, top + row, left + column);
    largest = max(largest, magnitude(entry));
    entry = times_any_power_of_two(entry, k);
  });
  return is_finite<T>(group_max<32>(largest));
}

// The stages from `equilibrate` to `standardize`, straight from the caller's triangles. Each row of
// tickets holds the tiles of U and then those of C, which thus follows U by one row.
// `largest` is what `find_largest_exponent` left of A, and out.info is zero at first.
template <class T>
__global__ void __launch_bounds__(32, TILE_SHARING<T>)
    standardize_tiles(Triangle<T> a, Triangle<T> b, int n, const int* largest, int parts,
                      Standard<T> out, Counters counters) {
  const Ticket ticket(counters);
  const int side = counters.rows, matrix = ticket.matrix, i = ticket.row;
  const bool is_of_u = ticket.place < side;
  const int j = is_of_u ? ticket.place : (i + ticket.place) % side;
  if (is_of_u && j < i) return;
  const auto patches = [&](T* x) { return Patches<T>{{x, Offset(n) * n, n}, matrix, n, n}; };
  Progress of_u_i = ticket.column(i), of_u_j = ticket.column(j);
  TileWork<T> work;
  const int lift = is_of_u ? 0 : lift_to_top<T>(largest_of_parts(largest, matrix, parts));
  if (i <= j && !start_scaled(work.sum, is_of_u ? b : a, {out.rows, n, 1}, matrix, n, i, j, lift))
    out.info[matrix] = NOT_FINITE;
  if (is_of_u) {
    const int failed = factor_tile(work, patches(out.u), i, j, of_u_i, of_u_j);
    if (i == j) note_minor(failed, i * BLOCK, out.minor[matrix]);
  } else {
    if (i == 0 && j == 0) out.exponent[matrix] = -lift;
    divide_tile(work, patches(out.c), patches(out.u), i, j, ticket.column(side + i),
                ticket.column(side + j),
                [&](int k) { of_u_i.await(k + 1), of_u_j.await(i <= j ? k + 1 : 0); });
  }
  ticket.column(is_of_u ? j : side + j).advance();
}
