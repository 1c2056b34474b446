// The kernels that reduce a matrix to tridiagonal form with its whole square in registers
// (LAPACK: hetd2). resident.cuh has the method. A matrix is held by one block, by several that talk
// through global memory, or by a cluster. Each kernel reduces `steps` columns from column `start`
// on.
#include "tridiag/one_stage/resident.cuh"

template <int SHARED_BYTES, class T, class Layout, class Exchange>
INLINE void reduce_matrix(TeamShared<T, Layout, Exchange>& shared, Exchange& exchange,
                          ReductionWork<T> batch, int matrix, int start, int steps) {
  static_assert(sizeof shared <= SHARED_BYTES);
  ResidentMatrix<T, Layout, Exchange>{shared, exchange, batch.trailing(matrix, start),
                                      int(batch.n) - start}
      .reduce(start, steps);
}

// One block takes a matrix. In all three kernels, SHARING blocks must fit a multiprocessor.
template <class T, int DOWN, int ACROSS, int ROWS, int COLUMNS, int SHARING, int SHARED_BYTES>
__global__ void __launch_bounds__(DOWN* ACROSS, SHARING)
    reduce_in_block(ReductionWork<T> batch, int start, int steps) {
  using Layout = Team<DOWN, ACROSS, ROWS, COLUMNS>;
  static_assert(Layout::BLOCKS == 1);
  NoExchange<T, Layout> exchange;
  auto& shared = *dynamic_shared<TeamShared<T, Layout, decltype(exchange)>>();
  reduce_matrix<SHARED_BYTES>(shared, exchange, batch, blockIdx.x, start, steps);
}

// A team of blocks takes a matrix. Its blocks wait for each other, so the whole grid must run at
// once, and each team takes one matrix after another.
template <class T, int DOWN, int ACROSS, int ROWS, int COLUMNS, int SHARING, int SHARED_BYTES>
__global__ void __launch_bounds__(DOWN* ACROSS, SHARING)
    reduce_in_grid(ReductionWork<T> batch, int start, int steps, int matrices,
                   ProductsMailbox<T>* mailboxes) {
  using Layout = Team<DOWN, ACROSS, ROWS, COLUMNS>;
  const int team = blockIdx.x / Layout::BLOCKS;
  GridExchange<T, Layout> exchange{mailboxes + team * 2 * Layout::ALL_ROWS};
  auto& shared = *dynamic_shared<TeamShared<T, Layout, decltype(exchange)>>();
  for (int matrix = team; matrix < matrices; matrix += gridDim.x / Layout::BLOCKS) {
    reduce_matrix<SHARED_BYTES>(shared, exchange, batch, matrix, start, steps);
    __syncthreads();
  }
}

#if __CUDA_ARCH__ >= 900
template <class T, int DOWN, int ACROSS, int ROWS, int COLUMNS, int SHARING, int SHARED_BYTES>
__global__ void __cluster_dims__((Team<DOWN, ACROSS, ROWS, COLUMNS>::BLOCKS), 1, 1)
    __launch_bounds__(DOWN* ACROSS, SHARING)
        reduce_in_cluster(ReductionWork<T> batch, int start, int steps) {
  using Layout = Team<DOWN, ACROSS, ROWS, COLUMNS>;
  auto& shared = *dynamic_shared<TeamShared<T, Layout, ClusterExchange<T, Layout>>>();
  ClusterExchange<T, Layout> exchange(shared.exchange);
  reduce_matrix<SHARED_BYTES>(shared, exchange, batch, blockIdx.x / Layout::BLOCKS, start, steps);
  exchange.close();
}
#endif
