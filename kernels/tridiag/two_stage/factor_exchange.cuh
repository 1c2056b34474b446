// How the blocks that share a panel in factor.cuh add up each row's product with the pivot row.
//
// Round r serves pivot row r. A thread first calls `post_column` with its OWN rows' entries in
// column r. Only the first block's threads with across == r % SIDE hold those. It then calls
// `post_parts` with its partial sums of those rows' products. `collect` leaves the products and the
// entries of all rows in `sums`, after a barrier. Even and odd rounds have separate buffers, since
// a block may post the next round before all blocks have read this one.
#pragma once
#include "common/mailboxes.cuh"
#include "common/collectives.cuh"
#include "tridiag/householder.cuh"

using shapes::Band::BANDWIDTH;
using shapes::BandPanel::MOST_BLOCKS, shapes::BandPanel::OWN, shapes::BandPanel::SIDE;

// The m-th row of the threads `down` the block has this place in the messages and in the sums.
INLINE int box_of(int down, int m) { return down * OWN + m; }

// A warp adds up the parts of its own eight rows, with four lanes to a row.
INLINE int collected_box() { return warp_index() * 8 + lane_index() % 8; }

template <class T>
INLINE void store_collected(Products<T> sum, Products<T>* sums) {
#pragma unroll
  for (int flip = 8; flip < 32; flip *= 2) sum.y = sum.y + from_partner(sum.y, flip);
  if (lane_index() < 8) sums[collected_box()] = sum;
  __syncthreads();
}

// One block holds the panel.
template <class T>
struct PanelInBlock {
  static constexpr int block = 0, blocks = 1;

  INLINE void post_column(int r, int down, int across, const T* entries, bool,
                          Products<T>* sums) const {
#pragma unroll
    for (int m = 0; m < OWN; ++m)
      if (across == (r & (SIDE - 1))) sums[box_of(down, m)].c = entries[m];
  }
  INLINE void post_parts(int, int down, T* dots, bool, Products<T>* sums) const {
    group_sums<SIDE, OWN>(dots, [&](int m, T dot) { sums[box_of(down, m)].y = dot; });
  }
  INLINE void collect(int, Products<T>*) const { __syncthreads(); }
};

template <class T>
struct PanelMailboxes {
  using Box = Mailbox<T, Padded<T>>;
  Box parts[2][MOST_BLOCKS][BANDWIDTH], pivot_column[2][BANDWIDTH];
};
static_assert(sizeof(PanelMailboxes<float>) == shapes::BandPanel::MAILBOXES * sizeof(Word));

// Any blocks that are resident together, through global memory. A lane polls for LOADS parts at
// once, which are all that it adds up unless there are MANY blocks.
template <class T, int LOADS, bool MANY>
struct PanelInGrid {
  static_assert(MOST_BLOCKS % (4 * LOADS) == 0, "a look may reach past the last block");
  using Box = typename PanelMailboxes<T>::Box;

  PanelMailboxes<T>& mail;
  const int block, blocks;

  INLINE void post_column(int r, int down, int across, const T* entries, bool posts,
                          Products<T>*) const {
#pragma unroll
    for (int m = 0; m < OWN; ++m)
      if (posts && block == 0 && across == (r & (SIDE - 1)))
        mail.pivot_column[r & 1][box_of(down, m)].post({entries[m]}, r >> 1);
  }
  INLINE void post_parts(int r, int down, T* dots, bool posts, Products<T>*) const {
    group_sums<SIDE, OWN>(dots, [&](int m, T dot) {
      if (posts) mail.parts[r & 1][block][box_of(down, m)].post({dot}, r >> 1);
    });
  }

  INLINE void collect(int r, Products<T>* sums) const {
    const int own = collected_box();
    Products<T> sum = {};
#pragma unroll 1
    for (int first = 0; first < (MANY ? blocks : 1); first += 4 * LOADS) {
      const int sender = first + lane_index() / 8;
      const Box* parts = &mail.parts[r & 1][sender][own];
      Mail<Box, LOADS> found;
      Mail<Box, 1> pivot;
      const auto load = [&] {
        found.collect([=](int k) { return parts + 4 * k * BANDWIDTH; });
        pivot.collect([&](int) { return &mail.pivot_column[r & 1][own]; });
      };
      const auto is_in = [&] {
        return found.is_from(r >> 1, (blocks - sender + 3) >> 2) & pivot.is_from(r >> 1);
      };
      poll(load, is_in);
      T entries[LOADS];
#pragma unroll
      for (int k = 0; k < LOADS; ++k) entries[k] = found.payload(k).entry[0];
      sum = {sum.y + sum_of<LOADS>(entries), pivot.payload(0).entry[0]};
    }
    store_collected(sum, sums);
  }
};

#if __CUDA_ARCH__ >= 900
// A message is at least a word, so float32 rows travel in pairs, which add up as complex numbers
// do.
template <class T>
struct RowsMessage {
  using Type = T;
};
template <>
struct RowsMessage<float> {
  using Type = Complex<float>;
};

// The blocks of a cluster, straight into each other's shared memory.
template <class T, int BLOCKS>
struct PanelInCluster {
  using Message = typename RowsMessage<T>::Type;
  static constexpr int blocks = BLOCKS, MESSAGES = OWN * sizeof(T) / sizeof(Message);
  static constexpr int SENDERS = SIDE / MESSAGES;  // lanes that share out a message's destinations

  struct alignas(16) Shared {
    // Each block's parts, then the pivot column. The gaps keep four lines in different banks.
    T inbox[2][BLOCKS + 1][BANDWIDTH + 8];
    Mbarrier mbarriers[2];
  };

  Shared& shared;
  const int block = blockIdx.x % BLOCKS;

  INLINE explicit PanelInCluster(Shared& shared) : shared(shared) {
    if (threadIdx.x < 2) shared.mbarriers[threadIdx.x].initialize();
    __syncwarp();
    sync_cluster();
  }

  // No block may leave while a store of its own is under way.
  INLINE void close() const {
    sync_cluster();
    if (threadIdx.x < 2) shared.mbarriers[threadIdx.x].retire();
  }

  INLINE void send(int r, int line, int down, int index, Message message, bool sends) const {
    constexpr int WORDS = sizeof message / sizeof(Word);
    Word words[WORDS];
    memcpy(words, &message, sizeof message);
    T* const place = &shared.inbox[r & 1][line][box_of(down, index * (OWN / MESSAGES))];
#pragma unroll
    for (int first = 0; first < BLOCKS; first += SENDERS)
      if (const int rank = first + threadIdx.x % SENDERS; sends && rank < BLOCKS)
        store_remote<WORDS>(rank, place, words, shared.mbarriers[r & 1]);
  }

  // All blocks shuffle, since a branch would keep the products from filling the wait.
  INLINE void post_column(int r, int down, int across, const T* entries, bool posts,
                          Products<T>*) const {
    if (posts && threadIdx.x == 0)
      shared.mbarriers[r & 1].expect((BLOCKS + 1) * BANDWIDTH * sizeof(T));
    Message messages[MESSAGES], own = 0;
    memcpy(messages, entries, sizeof messages);
#pragma unroll
    for (int i = 0; i < MESSAGES; ++i) {
      const Message message = from_lane(messages[i], (lane_index() & SIDE) | (r & (SIDE - 1)));
      if (i * SENDERS <= across) own = message;
    }
    send(r, BLOCKS, down, unsigned(across) / SENDERS, own, posts && block == 0);
  }

  INLINE void post_parts(int r, int down, T* dots, bool posts, Products<T>*) const {
    Message messages[MESSAGES];
    memcpy(messages, dots, sizeof messages);
    group_sums<MESSAGES, MESSAGES, SENDERS>(messages, [&](int i, Message message) {
      send(r, block, down, i, group_sum<SENDERS>(message), posts);
    });
  }

  INLINE void collect(int r, Products<T>* sums) const {
    constexpr int EACH = ceil_div(BLOCKS, 4);
    shared.mbarriers[r & 1].wait(r >> 1 & 1);
    const auto part = [&](int line) { return shared.inbox[r & 1][line][collected_box()]; };
    T entries[EACH];
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
      const int sender = 4 * k + lane_index() / 8;
      entries[k] = BLOCKS >= 4 || sender < BLOCKS ? part(sender) : T(0);
    }
    store_collected<T>({sum_of<EACH>(entries), part(BLOCKS)}, sums);
  }
};
#endif
