// How the blocks of resident.cuh, which share one matrix, exchange their rows' `Products`: the
// entries of y = A x and of the next column. There is one round of messages for each column.
//
// send(own) sends own(i) for each row i of this block. receive(own, products) gives thread t the
// products of rows t, t + THREADS, ... of the whole matrix.
//
// The rounds alternate between two buffers, and two are enough. A block sends round r + 2 only
// after it has received round r + 1, and every block sends round r + 1 only after it has read round
// r.
#pragma once
#include "common/mailboxes.cuh"
#include "tridiag/householder.cuh"

template <class T>
using ProductsMailbox = Mailbox<T, Products<T>>;

// One block holds the matrix.
template <class T, class Layout>
struct NoExchange {
  struct Shared {};

  template <class Own>
  INLINE void send(Own) {}

  template <class Own>
  INLINE void receive(Own own, Products<T>* products) {
#pragma unroll
    for (int m = 0; m < Layout::ENTRIES; ++m) products[m] = own(Layout::clamped_entry(m));
  }
};

// Any blocks that are resident together, through global memory.
template <class T, class Layout>
struct GridExchange {
  struct Shared {};

  ProductsMailbox<T>* mailboxes;  // [2][Layout::ALL_ROWS]
  unsigned round = 0;

  INLINE ProductsMailbox<T>* buffer() const { return mailboxes + round % 2 * Layout::ALL_ROWS; }

  template <class Own>
  INLINE void send(Own own) {
    for (int i = threadIdx.x; i < Layout::HEIGHT; i += Layout::THREADS)
      buffer()[Layout::first_row() + i].post(own(i), round / 2);
  }

  template <class Own>
  INLINE void receive(Own, Products<T>* products) {
    const auto at = [&](int m) { return buffer() + Layout::clamped_entry(m); };
    ProductsMailbox<T>::template await_all<Layout::ENTRIES>(at, round / 2, products);
    ++round;
  }
};

#if __CUDA_ARCH__ >= 900
// The blocks of a cluster, straight into each other's shared memory.
template <class T, class Layout>
struct ClusterExchange {
  struct Shared {
    Products<T> inbox[2][Layout::ALL_ROWS];
    Mbarrier mbarriers[2];
  };

  Shared& shared;
  unsigned round = 0;

  INLINE explicit ClusterExchange(Shared& shared) : shared(shared) {
    if (threadIdx.x < 2) shared.mbarriers[threadIdx.x].initialize();
    __syncwarp();
    sync_cluster();
  }

  // No block may leave while a store of its own is under way.
  INLINE void close() {
    sync_cluster();
    if (threadIdx.x < 2) shared.mbarriers[threadIdx.x].retire();
  }

  template <class Own>
  INLINE void send(Own own) {
    Mbarrier& mbarrier = shared.mbarriers[round % 2];
    if (threadIdx.x == 0) mbarrier.expect(sizeof shared.inbox[0]);
#pragma unroll
    for (int first = 0; first < Layout::ALL_ROWS; first += Layout::THREADS) {
      const int item = first + threadIdx.x, i = item % Layout::HEIGHT;
      if (item < Layout::ALL_ROWS)
        store_remote<ProductsMailbox<T>::WORDS>(
            item / Layout::HEIGHT, &shared.inbox[round % 2][Layout::first_row() + i],
            bit_cast<ProductsMailbox<T>>(own(i)).words, mbarrier);
    }
  }

  template <class Own>
  INLINE void receive(Own, Products<T>* products) {
    shared.mbarriers[round % 2].wait(round / 2 % 2);
#pragma unroll
    for (int m = 0; m < Layout::ENTRIES; ++m)
      products[m] = shared.inbox[round % 2][Layout::clamped_entry(m)];
    ++round;
  }
};
#endif
