// How the blocks that hold one matrix tell each other their rows' products, once a column.
//
// send(own) passes on own(i) for each of this block's rows. receive(own, products) gives thread t
// the products of rows t, t + THREADS, ... of the whole matrix. Two buffers take turns: a block can
// only send a round once it has received the one before, which every other block sent after it had
// read the round before that.
#include "tridiag/householder.cuh"

template <class T>
struct Message {
  static constexpr int WORDS = sizeof(Products<T>) / sizeof(Word);
  Word words[WORDS];
};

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

// Any blocks that are resident together, through global memory, which starts as zeros.
//
// A barrier would cost a fence and a second trip to L2. Here each word is its own flag: products
// are scaled below 2, which frees the top bit of the exponent to tell a buffer's rounds apart.
template <class T, class Layout>
struct GridExchange {
  using Real = RealOf<T>;
  static constexpr int WORDS = Message<T>::WORDS;
  static constexpr Word FLAG = Word(1) << 62;
  static constexpr Real HEADROOM = 0x1p40;  // above 3 n^2, the largest product
  struct Shared {};

  Message<T>* mailbox;  // [2][Layout::ALL_ROWS]
  unsigned round = 0;

  INLINE Message<T>* buffer() const { return mailbox + round % 2 * Layout::ALL_ROWS; }
  INLINE Word flag() const { return round & 2 ? 0 : FLAG; }

  template <class Own>
  INLINE void send(Own own) {
    for (int i = threadIdx.x; i < Layout::HEIGHT; i += Layout::THREADS) {
      const Products<T> p = own(i);
      auto message = bit_cast<Message<T>>(Products<T>{1 / HEADROOM * p.y, 1 / HEADROOM * p.c});
#pragma unroll
      for (Word& word : message.words) word = (word & ~FLAG) | flag();
      store_relaxed<WORDS>(buffer()[Layout::first_row() + i].words, message.words);
    }
  }

  template <class Own>
  INLINE void receive(Own, Products<T>* products) {
    Message<T> messages[Layout::ENTRIES];
    while (!try_receive(messages)) keep_waiting();
#pragma unroll
    for (int m = 0; m < Layout::ENTRIES; ++m) {
      const auto p = bit_cast<Products<T>>(messages[m]);
      products[m] = {HEADROOM * p.y, HEADROOM * p.c};
    }
    ++round;
  }

  INLINE bool try_receive(Message<T>* messages) const {
#pragma unroll
    for (int m = 0; m < Layout::ENTRIES; ++m)
      load_relaxed<WORDS>(messages[m].words, buffer()[Layout::clamped_entry(m)].words);
    Word stale = 0;
#pragma unroll
    for (int m = 0; m < Layout::ENTRIES; ++m)
#pragma unroll
      for (Word& word : messages[m].words) stale |= word ^= flag();
    return !(stale & FLAG);
  }
};

#if __CUDA_ARCH__ >= 900
// The blocks of a cluster, straight into each other's shared memory.
template <class T, class Layout>
struct ClusterExchange {
  struct Shared {
    Products<T> inbox[2][Layout::ALL_ROWS];
    Doorbell doorbells[2];
  };

  Shared& shared;
  unsigned round = 0;

  INLINE explicit ClusterExchange(Shared& shared) : shared(shared) {
    if (threadIdx.x < 2) shared.doorbells[threadIdx.x].initialize();
    __syncwarp();
    sync_cluster();
  }

  template <class Own>
  INLINE void send(Own own) {
    Doorbell& doorbell = shared.doorbells[round % 2];
    if (threadIdx.x == 0) doorbell.expect(sizeof shared.inbox[0]);
#pragma unroll
    for (int first = 0; first < Layout::ALL_ROWS; first += Layout::THREADS) {
      const int item = first + threadIdx.x, i = item % Layout::HEIGHT;
      if (item < Layout::ALL_ROWS)
        store_remote<Message<T>::WORDS>(item / Layout::HEIGHT,
                                        &shared.inbox[round % 2][Layout::first_row() + i],
                                        bit_cast<Message<T>>(own(i)).words, doorbell);
    }
  }

  template <class Own>
  INLINE void receive(Own, Products<T>* products) {
    shared.doorbells[round % 2].wait(round / 2 % 2);
#pragma unroll
    for (int m = 0; m < Layout::ENTRIES; ++m)
      products[m] = shared.inbox[round % 2][Layout::clamped_entry(m)];
    ++round;
  }
};
#endif
