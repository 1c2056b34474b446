// A Cholesky factorisation and triangular solves, a warp to a tile: see dataflow.cuh.
#include "definite/tiles.cuh"

// Factors `rows` rows of `width` entries from the diagonal on, in place. They start at row `start`.
template <class T>
__global__ void __launch_bounds__(32, TILE_SHARING<T>)
    factor_tiles(RowMajor<T> b, int rows, int width, int start, Counters counters, int* info) {
  const Ticket ticket(counters);
  const int i = ticket.row, j = ticket.place;
  if (j < i) return;
  const Patches<T> u = {b, ticket.matrix, rows, width};
  TileWork<T> work;
  work.sum.start(u(i, j));
  const int failed = factor_tile(work, u, i, j, ticket.column(i), ticket.column(j));
  if (i == j) note_minor(failed, start + i * BLOCK, info[ticket.matrix]);
  ticket.column(j).advance();
}

// A warp clears one row left of the diagonal. A matrix that failed becomes the identity.
template <class T>
__global__ void complete_factor(T* u, Offset total_rows, int n, const int* info) {
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index();
  if (row >= total_rows) return;
  const int i = row % n, end = info[row / n] ? n : i;
  for (int j = lane_index(); j < end; j += 32) u[row * n + j] = j == i ? 1 : 0;
}

// Solves U^H X = B from the top down, or U X = B from the bottom up, in place (BLAS: trsm).
template <class T, bool ADJOINT>
__global__ void __launch_bounds__(32, TILE_SHARING<T>)
    solve_tiles(RowMajor<T> factor, int n, RowMajor<T> b, int columns, Counters counters) {
  const Ticket ticket(counters);
  const auto row_of = [&](int step) { return ADJOINT ? step : ceil_div(n, BLOCK) - 1 - step; };
  const int i = row_of(ticket.row), j = ticket.place;
  const Patches<T> u = {factor, ticket.matrix, n, n}, x = {b, ticket.matrix, n, columns};
  Progress progress = ticket.column(j);
  TileWork<T> work;
  u(i, i).template as_triangle<ADJOINT>(work.shared.triangle);
  work.sum.start(x(i, j));
  for (int step = 0; step < ticket.row; ++step) {
    const int k = row_of(step);
    const Patch<T> coupling = u(min(i, k), max(i, k));
    coupling.prefetch();
    progress.await(step + 1);
    work.sum.template subtract<ADJOINT>(coupling, x(k, j));
  }
  work.template solve_into<ADJOINT>(x(i, j));
  progress.advance();
}

// The same for a few columns, where most lanes of a tile would idle. A warp takes 32 unknowns of
// one column, a lane each, and has its coefficients in registers before the unknowns above arrive.
template <class T, bool ADJOINT>
__global__ void __launch_bounds__(32)
    solve_columns(RowMajor<T> factor, int n, RowMajor<T> b, Counters counters) {
  const Ticket ticket(counters);
  const auto row_of = [&](int step) { return ADJOINT ? step : ceil_div(n, BLOCK) - 1 - step; };
  const int i = row_of(ticket.row), lane = lane_index();
  b.data += ticket.place;
  const Patches<T> u = {factor, ticket.matrix, n, n}, x = {b, ticket.matrix, n, 1};
  Progress progress = ticket.column(ticket.place);
  Column<T> coefficients;
  const auto load_coefficients = [&](Patch<T> tile) {
    fill_column(coefficients, BLOCK,
                [&](int k) { return ADJOINT ? -conj(tile(k, lane)) : -tile(lane, k); });
  };
  auto& diagonal = static_shared<Square<T>>();
  u(i, i).template as_triangle<true>(diagonal);
  T own = x(i, 0)(lane, 0);
  for (int step = 0; step < ticket.row; ++step) {
    const int k = row_of(step);
    load_coefficients(u(min(i, k), max(i, k)));
    progress.await(step + 1);
    const T known = x(k, 0)(lane, 0);
#pragma unroll
    for (int m = 0; m < BLOCK; ++m) own = fma_no_ftz(coefficients[m], from_lane(known, m), own);
  }
  x(i, 0).set(lane, 0, solve_in_lanes<ADJOINT>(diagonal, u(i, i).rows, own));
  progress.advance();
}
