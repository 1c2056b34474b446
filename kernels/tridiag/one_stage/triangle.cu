// The kernels around triangle.cuh, one for each way of exchanging.
#include "tridiag/one_stage/triangle.cuh"

constexpr int DOTS_BYTES = 64;  // at most

// Enough for a TriangleShared.
INLINE constexpr int shared_bytes(int entry_bytes, int down, int across, int rows, int columns,
                                  int held_rows, int blocks) {
  return 16 * down * across * spilled_vectors(entry_bytes, rows, held_rows, rows / columns) +
         entry_bytes * ((rows + columns) * down * across + rows * down) + 128 * (down + across) +
         entry_bytes * (4 * columns + 8) * (across + (blocks > 1) * rows / columns * down) +
         (blocks > 1) * 2 *
             (entry_bytes * (2 * rows * down + columns * across) + blocks * DOTS_BYTES) +
         down * across + 128;
}

// Enough for a TriangleMailboxes.
INLINE constexpr int mailbox_bytes(int entry_bytes, int width, int blocks_down, int blocks_across) {
  return 2 * (entry_bytes * width * (3 + blocks_down + blocks_across) +
              blocks_down * blocks_across * DOTS_BYTES *
                  ceil_div(blocks_down * blocks_across, BLOCKS_PER_COPY));
}

// The columns from `start` on that a kernel reduces, and whether the next one reads both triangles.
struct Leg {
  Offset start, steps, both_triangles;
};

template <class T, class Team, class Exchange>
INLINE void reduce_matrix(TriangleShared<T, Team, Exchange>& shared, Exchange& exchange,
                          ReductionWork<T> batch, int matrix, Leg leg) {
  static_assert(sizeof shared <= shared_bytes(sizeof(T), Team::DOWN, Team::ACROSS, Team::ROWS,
                                              Team::COLUMNS, Team::HELD_ROWS, Team::BLOCKS));
  ResidentTriangle<T, Team, Exchange>{shared, exchange, batch.trailing(matrix, leg.start),
                                      int(batch.n - leg.start)}
      .reduce(leg.start, leg.steps, leg.both_triangles);
}

// SHARING blocks fit a multiprocessor.
template <class T, int DOWN, int ACROSS, int BLOCKS_DOWN, int BLOCKS_ACROSS, int COLUMNS,
          int HELD_ROWS, int SHARING>
__global__ void __launch_bounds__(DOWN* ACROSS, SHARING)
    reduce_triangle_in_block(ReductionWork<T> batch, Leg leg) {
  using Team = TriangleTeam<DOWN, ACROSS, BLOCKS_DOWN, BLOCKS_ACROSS, COLUMNS, HELD_ROWS>;
  static_assert(Team::BLOCKS == 1);
  auto& shared = *dynamic_shared<TriangleShared<T, Team, TriangleInBlock<T, Team>>>();
  TriangleInBlock<T, Team> exchange{shared.exchange};
  reduce_matrix(shared, exchange, batch, blockIdx.x, leg);
}

// All blocks must be resident, so each team takes one matrix after another.
template <class T, int DOWN, int ACROSS, int BLOCKS_DOWN, int BLOCKS_ACROSS, int COLUMNS,
          int HELD_ROWS, int SHARING>
__global__ void __launch_bounds__(DOWN* ACROSS, SHARING)
    reduce_triangle_in_grid(ReductionWork<T> batch, Leg leg, int matrices, void* mailboxes) {
  using Team = TriangleTeam<DOWN, ACROSS, BLOCKS_DOWN, BLOCKS_ACROSS, COLUMNS, HELD_ROWS>;
  using Mailboxes = TriangleMailboxes<T, Team>;
  static_assert(sizeof(Mailboxes) <=
                mailbox_bytes(sizeof(T), Team::WIDTH, BLOCKS_DOWN, BLOCKS_ACROSS));
  const int team = blockIdx.x / Team::BLOCKS;
  auto& shared = *dynamic_shared<TriangleShared<T, Team, TriangleInGrid<T, Team>>>();
  TriangleInGrid<T, Team> exchange{shared.exchange, static_cast<Mailboxes*>(mailboxes)[team]};
  for (int matrix = team; matrix < matrices; matrix += gridDim.x / Team::BLOCKS) {
    reduce_matrix(shared, exchange, batch, matrix, leg);
    __syncthreads();
  }
}

#if __CUDA_ARCH__ >= 900
template <class T, int DOWN, int ACROSS, int BLOCKS_DOWN, int BLOCKS_ACROSS, int COLUMNS,
          int HELD_ROWS, int SHARING>
__global__ void __cluster_dims__(BLOCKS_DOWN* BLOCKS_ACROSS, 1, 1)
    __launch_bounds__(DOWN* ACROSS, SHARING)
        reduce_triangle_in_cluster(ReductionWork<T> batch, Leg leg) {
  using Team = TriangleTeam<DOWN, ACROSS, BLOCKS_DOWN, BLOCKS_ACROSS, COLUMNS, HELD_ROWS>;
  auto& shared = *dynamic_shared<TriangleShared<T, Team, TriangleInCluster<T, Team>>>();
  TriangleInCluster<T, Team> exchange(shared.exchange);
  reduce_matrix(shared, exchange, batch, blockIdx.x / Team::BLOCKS, leg);
  exchange.close();
}
#endif
