// The Cholesky factorisation B = U^H U, and triangular solves with U (LAPACK: potrf, trtrs).
// dataflow.cuh explains how the blocks of a launch wait for each other.
#include "definite/tiles.cuh"

// A block forms one tile of U, in place. b holds `rows` rows of `width` entries, and starts at the
// diagonal entry of row `start` of the whole matrix. A further column of tiles, if there is one,
// divides the `columns` right-hand sides x by U^H, while the rows below are still being factored.
template <class T, int BYTES>
__global__ void __launch_bounds__(TILE_THREADS<T>, TILE_SHARING<T>)
    factor_tiles(RowMajor<T> b, int rows, int width, int start, int* info, RowMajor<T> x,
                 int columns, Counters counters) {
  TileWork<T> work = TileWork<T>::template within<BYTES>();
  const Ticket ticket(counters, work.shared.ticket);
  const int i = ticket.row, j = ticket.place;
  if (j < i) return;
  const Patch<T> u = Patch<T>::of(b, ticket.matrix, rows, width);
  const Patch<T> column =
      j * TILE_SIDE < width ? u.column_of_tiles(j) : Patch<T>::of(x, ticket.matrix, rows, columns);
  work.sum.start(column.tile(i, 0), i == j);
  factor_tile(work, u, column, i, j, ticket.column(i), ticket.column(j), start,
              info[ticket.matrix]);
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

// A block solves for one tile of X in U^H X = B (if ADJOINT) or U X = B, in place (BLAS: trsm).
// With its rows and columns in reverse, U is lower triangular, so both systems are solved from the
// top down.
template <class T, bool ADJOINT, int BYTES>
__global__ void __launch_bounds__(TILE_THREADS<T>, TILE_SHARING<T>)
    solve_tiles(RowMajor<T> factor, int n, RowMajor<T> b, int columns, Counters counters) {
  TileWork<T> work = TileWork<T>::template within<BYTES>();
  const Ticket ticket(counters, work.shared.ticket);
  const int i = ticket.row, j = ticket.place;
  Patch<T> u = Patch<T>::of(factor, ticket.matrix, n, n);
  Patch<T> x = Patch<T>::of(b, ticket.matrix, n, columns);
  if (!ADJOINT) u = u.upside_down().transposed().upside_down(), x = x.upside_down();
  const Patch<T> own = x.tile(i, j);
  Progress progress = ticket.column(j);
  work.sum.start(own);
  for (int k = 0; k < i; ++k) {
    progress.await(k + 1);
    work.template subtract<ADJOINT>(u.tile(k, i), x.tile(k, j));
  }
  work.template solve<ADJOINT>(u.tile(i, i),
                               [&](int row, int column, T entry) { own.set(row, column, entry); });
  progress.advance();
}

// The same for a few columns, where most of a tile would be empty. A warp takes 32 unknowns of
// one column, a lane each, and has its coefficients in registers before the unknowns above arrive.
template <class T, bool ADJOINT>
__global__ void __launch_bounds__(32)
    solve_columns(RowMajor<T> factor, int n, RowMajor<T> b, Counters counters) {
  struct Shared {
    Square<T> diagonal;
    unsigned ticket;
  };
  Shared& shared = static_shared<Shared>();
  const Ticket ticket(counters, shared.ticket);
  const auto row_of = [&](int step) { return ADJOINT ? step : ceil_div(n, BLOCK) - 1 - step; };
  const int i = row_of(ticket.row), lane = lane_index();
  b.data += ticket.place;
  const auto u = [whole = Patch<T>::of(factor, ticket.matrix, n, n)](int row, int column) {
    return whole.template tile<BLOCK>(row, column);
  };
  const auto x = [whole = Patch<T>::of(b, ticket.matrix, n, 1)](int row) {
    return whole.template tile<BLOCK>(row, 0);
  };
  Progress progress = ticket.column(ticket.place);
  Column<T> coefficients;
  const auto load_coefficients = [&](Patch<T> tile) {
    fill_column(coefficients, BLOCK,
                [&](int k) { return ADJOINT ? -conj(tile(k, lane)) : -tile(lane, k); });
  };
  load_triangle<true>(shared.diagonal, u(i, i).rows, u(i, i).data, factor.row_stride);
  T own = x(i)(lane, 0);
  for (int step = 0; step < ticket.row; ++step) {
    const int k = row_of(step);
    load_coefficients(u(min(i, k), max(i, k)));
    progress.await(step + 1);
    const T known = x(k)(lane, 0);
#pragma unroll
    for (int m = 0; m < BLOCK; ++m) own = fma_no_ftz(coefficients[m], from_lane(known, m), own);
  }
  x(i).set(lane, 0, solve_in_lanes<ADJOINT>(shared.diagonal, u(i, i).rows, own));
  progress.advance();
}
