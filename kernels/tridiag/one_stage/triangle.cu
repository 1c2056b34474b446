// Householder reduction to tridiagonal form (LAPACK: hetd2), for some columns of each matrix. A
// team of blocks keeps the lower triangle of a matrix on chip. There is one kernel for a team of
// one block, one for a cluster, and one for any blocks that are resident together.
//
// The template arguments are those of TriangleTeam. SHARING blocks fit a multiprocessor.
#include "tridiag/one_stage/triangle_one_block.cuh"
#include "tridiag/one_stage/triangle_many_blocks.cuh"

template <class Reduction, int SHARED_BYTES>
INLINE auto& shared_of() {
  static_assert(sizeof(typename Reduction::Shared) <= SHARED_BYTES);
  return *dynamic_shared<typename Reduction::Shared>();
}

template <class T, class Team>
INLINE HeldTriangle<T, Team> triangle_of(TilesShared<T, Team>& shared, ReductionWork<T> batch,
                                         int matrix, ColumnRange range) {
  return {shared, batch.trailing(matrix, range.start), int(batch.n - range.start)};
}

template <class T, int DOWN, int ACROSS, int BLOCKS_DOWN, int BLOCKS_ACROSS, int COLUMNS,
          int HELD_ROWS, int SHARING, int SHARED_BYTES>
__global__ void __launch_bounds__(DOWN* ACROSS, SHARING)
    reduce_triangle_in_block(ReductionWork<T> batch, ColumnRange range) {
  using Team = TriangleTeam<DOWN, ACROSS, BLOCKS_DOWN, BLOCKS_ACROSS, COLUMNS, HELD_ROWS>;
  using Reduction = TriangleInBlock<T, Team>;
  static_assert(Team::BLOCKS == 1);
  auto& shared = shared_of<Reduction, SHARED_BYTES>();
  Reduction{shared, triangle_of(shared.tiles, batch, blockIdx.x, range)}.reduce(range);
}

// All blocks must be resident, so each team takes one matrix after another.
template <class T, int DOWN, int ACROSS, int BLOCKS_DOWN, int BLOCKS_ACROSS, int COLUMNS,
          int HELD_ROWS, int SHARING, int SHARED_BYTES, int MAILBOX_BYTES>
__global__ void __launch_bounds__(DOWN* ACROSS, SHARING)
    reduce_triangle_in_grid(ReductionWork<T> batch, ColumnRange range, int matrices,
                            void* mailboxes) {
  using Team = TriangleTeam<DOWN, ACROSS, BLOCKS_DOWN, BLOCKS_ACROSS, COLUMNS, HELD_ROWS>;
  using Reduction = TriangleInBlocks<T, Team, OwnersInGrid<T, Team>>;
  using Mailboxes = OwnersMailboxes<T, Team>;
  static_assert(sizeof(Mailboxes) <= MAILBOX_BYTES);
  const int team = blockIdx.x / Team::BLOCKS;
  auto& shared = shared_of<Reduction, SHARED_BYTES>();
  OwnersInGrid<T, Team> exchange{shared.exchange, static_cast<Mailboxes*>(mailboxes)[team]};
  for (int matrix = team; matrix < matrices; matrix += gridDim.x / Team::BLOCKS) {
    Reduction{shared, exchange, triangle_of(shared.tiles, batch, matrix, range)}.reduce(range);
    __syncthreads();
  }
}

#if __CUDA_ARCH__ >= 900
template <class T, int DOWN, int ACROSS, int BLOCKS_DOWN, int BLOCKS_ACROSS, int COLUMNS,
          int HELD_ROWS, int SHARING, int SHARED_BYTES>
__global__ void __cluster_dims__(BLOCKS_DOWN* BLOCKS_ACROSS, 1, 1)
    __launch_bounds__(DOWN* ACROSS, SHARING)
        reduce_triangle_in_cluster(ReductionWork<T> batch, ColumnRange range) {
  using Team = TriangleTeam<DOWN, ACROSS, BLOCKS_DOWN, BLOCKS_ACROSS, COLUMNS, HELD_ROWS>;
  using Reduction = TriangleInBlocks<T, Team, OwnersInCluster<T, Team>>;
  auto& shared = shared_of<Reduction, SHARED_BYTES>();
  OwnersInCluster<T, Team> exchange(shared.exchange);
  const int matrix = blockIdx.x / Team::BLOCKS;
  Reduction{shared, exchange, triangle_of(shared.tiles, batch, matrix, range)}.reduce(range);
  exchange.close();
}
#endif
