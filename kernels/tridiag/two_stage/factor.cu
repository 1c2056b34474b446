// The kernels that factor a panel of up to BANDWIDTH long rows as L Q, in place (LAPACK: gelqt).
// factor.cuh has the method. A panel is held by several blocks that talk through global memory, by
// one block, or by a cluster. Each kernel returns at once if gram_panel.cu has factored the panel.
#include "tridiag/two_stage/factor.cuh"
#include "tridiag/two_stage/panel.cuh"

using shapes::BandPanel::THREADS;

// `blocks` blocks take one panel, with mailboxes of their own. IS_WIDE may be false only if their
// registers hold all the panel's columns, and there are at most 4 * COLUMNS blocks, so that one
// round of loads collects all their partial sums.
template <class T, int COLUMNS, bool IS_WIDE>
__global__ void __launch_bounds__(THREADS, 1)
    factor_panel(Panel<T> panels, int blocks, PanelMailboxes<T>* mail) {
  constexpr int LOADS = IS_WIDE && sizeof(T) == 16 ? COLUMNS / 2 : COLUMNS;  // or registers spill
  using Block = PanelBlock<T, Panel<T>, PanelInGrid<T, LOADS, IS_WIDE>, SIDE, COLUMNS, IS_WIDE>;
  const int matrix = blockIdx.x / blocks, block = blockIdx.x % blocks;
  if (panels[matrix].is_factored()) return;
  Block{static_shared<typename Block::Shared>(), panels[matrix], {mail[matrix], block, blocks}}
      .factor();
}

template <class T, int COLUMNS>
__global__ void __launch_bounds__(THREADS) factor_panel_in_block(Panel<T> panels) {
  using Block = PanelBlock<T, Panel<T>, PanelInBlock<T>, SIDE, COLUMNS>;
  if (panels[blockIdx.x].is_factored()) return;
  Block{static_shared<typename Block::Shared>(), panels[blockIdx.x], {}}.factor();
}

#if __CUDA_ARCH__ >= 900
template <class T, int COLUMNS, int BLOCKS, int SHARED_BYTES>
__global__ void __cluster_dims__(BLOCKS, 1, 1) __launch_bounds__(THREADS, 1)
    factor_panel_in_cluster(Panel<T> panels) {
  using Exchange = PanelInCluster<T, BLOCKS>;
  using Block = PanelBlock<T, Panel<T>, Exchange, SIDE, COLUMNS>;
  struct Shared {
    typename Exchange::Shared exchange;
    typename Block::Shared block;
  };
  static_assert(sizeof(Shared) <= SHARED_BYTES);
  if (panels[blockIdx.x / BLOCKS].is_factored()) return;
  Shared& shared = *dynamic_shared<Shared>();
  const Exchange exchange(shared.exchange);
  Block{shared.block, panels[blockIdx.x / BLOCKS], exchange}.factor();
  exchange.close();
}
#endif
