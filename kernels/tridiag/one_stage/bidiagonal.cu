// The kernels that reduce a square matrix to bidiagonal form in registers (LAPACK: gebd2).
// bidiagonal.cuh has the method. A matrix is held by one block, by several that talk through global
// memory, or by a cluster. Each kernel takes `range.steps` steps from row `range.start` on.
#include "tridiag/one_stage/bidiagonal.cuh"

struct StepRange {
  Offset start, steps;
};

template <int SHARED_BYTES, class T, class Team, class Exchange>
INLINE void reduce_matrix(BidiagonalShared<T, Team, Exchange>& shared, Exchange& exchange,
                          const BidiagonalWork<T>& batch, int matrix, StepRange range) {
  static_assert(sizeof shared <= SHARED_BYTES);
  ResidentSquare<T, Team, Exchange>(shared, exchange, batch, matrix, range.start)
      .reduce(range.steps);
}

// One block takes a matrix. In all three kernels, SHARING blocks must fit a multiprocessor.
template <class T, int DOWN, int ACROSS, int ROWS, int COLUMNS, int SHARING, int SHARED_BYTES>
__global__ void __launch_bounds__(DOWN* ACROSS, SHARING)
    bidiagonalize_in_block(BidiagonalWork<T> batch, StepRange range) {
  using Team = BidiagonalTeam<DOWN, ACROSS, ROWS, COLUMNS>;
  static_assert(Team::BLOCKS == 1);
  auto& shared = *dynamic_shared<BidiagonalShared<T, Team, OwnersInBlock<T, Team>>>();
  OwnersInBlock<T, Team> exchange{shared.exchange};
  reduce_matrix<SHARED_BYTES>(shared, exchange, batch, blockIdx.x, range);
}

// A team of blocks takes a matrix. Its blocks wait for each other, so the whole grid must run at
// once, and each team takes one matrix after another.
template <class T, int DOWN, int ACROSS, int ROWS, int COLUMNS, int SHARING, int SHARED_BYTES,
          int MAILBOX_BYTES>
__global__ void __launch_bounds__(DOWN* ACROSS, SHARING)
    bidiagonalize_in_grid(BidiagonalWork<T> batch, StepRange range, int matrices, void* mailboxes) {
  using Team = BidiagonalTeam<DOWN, ACROSS, ROWS, COLUMNS>;
  using Mailboxes = OwnersMailboxes<T, Team>;
  static_assert(sizeof(Mailboxes) <= MAILBOX_BYTES);
  const int team = blockIdx.x / Team::BLOCKS;
  auto& shared = *dynamic_shared<BidiagonalShared<T, Team, OwnersInGrid<T, Team>>>();
  OwnersInGrid<T, Team> exchange{shared.exchange, static_cast<Mailboxes*>(mailboxes)[team]};
  for (int matrix = team; matrix < matrices; matrix += gridDim.x / Team::BLOCKS) {
    reduce_matrix<SHARED_BYTES>(shared, exchange, batch, matrix, range);
    __syncthreads();
  }
}

#if __CUDA_ARCH__ >= 900
template <class T, int DOWN, int ACROSS, int ROWS, int COLUMNS, int SHARING, int SHARED_BYTES>
__global__ void __cluster_dims__((BidiagonalTeam<DOWN, ACROSS, ROWS, COLUMNS>::BLOCKS), 1, 1)
    __launch_bounds__(DOWN* ACROSS, SHARING)
        bidiagonalize_in_cluster(BidiagonalWork<T> batch, StepRange range) {
  using Team = BidiagonalTeam<DOWN, ACROSS, ROWS, COLUMNS>;
  auto& shared = *dynamic_shared<BidiagonalShared<T, Team, OwnersInCluster<T, Team>>>();
  OwnersInCluster<T, Team> exchange(shared.exchange);
  reduce_matrix<SHARED_BYTES>(shared, exchange, batch, blockIdx.x / Team::BLOCKS, range);
  exchange.close();
}
#endif
