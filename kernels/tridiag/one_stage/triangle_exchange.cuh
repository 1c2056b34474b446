// The two exchanges that a column takes in a team that holds one triangle.
//
//   to the owners:   send_pair for each two slots and send_dots, then receive_sums
//   and back:        publish for each index that a block owns, then receive_published
//
// Both have two buffers. Sums can overtake a slow owner by one round, and the tiles still need the
// x of the round before. An owner publishes only after it has every block's dots, so all have
// finished with the one before that.
#pragma once
#include "common/mailboxes.cuh"
#include "tridiag/one_stage/triangle_team.cuh"

// One block holds the matrix, and adds up its sums where they lie.
template <class T, class Team>
struct TriangleInBlock {
  struct Shared {
    Broadcast<T, Team> broadcasts[2];
  };

  Shared& shared;
  unsigned round = 0;

  INLINE void publish(unsigned index, Published<T> own) {
    shared.broadcasts[round % 2].slots[index] = own;
  }
  INLINE void receive_published() { ++round, __syncthreads(); }
};

using shapes::Triangle::BLOCKS_PER_COPY;

template <class T, class Team>
struct TriangleMailboxes {
  using OfPublished = Mailbox<T, Published<T>>;
  using Piece = Vector<RealOf<T>>;

  OfPublished published[2][Team::WIDTH];
  // Every block reads all the dots, which would queue up at the few slices of L2 that hold them.
  // So there are several copies, and a warp's load takes consecutive pieces.
  static constexpr int COPIES = ceil_div(Team::BLOCKS, BLOCKS_PER_COPY);
  static constexpr int PIECES = Team::BLOCKS * sizeof(Dots<T>) / sizeof(Piece);
  Mailbox<T, Piece> dots[2][COPIES][PIECES];
  Mailbox<T, Pair<T>> pairs[2][Team::BLOCKS][Team::PAIRS];
};

// Any blocks that are resident together, through global memory.
template <class T, class Team>
struct TriangleInGrid {
  using Mailboxes = TriangleMailboxes<T, Team>;
  using Piece = typename Mailboxes::Piece;
  struct Shared {
    Broadcast<T, Team> broadcasts[2];
    OwnersInbox<T, Team> inbox;
  };

  Shared& shared;
  Mailboxes& mailboxes;
  unsigned round = 0, to_owners = 0;  // a matrix has one more round of the first kind

  static INLINE unsigned item(int m) { return m * Team::THREADS + threadIdx.x; }

  INLINE void send_pair(SumAddress<Team> to, Pair<T> pair) {
    mailboxes.pairs[to_owners % 2][to.owner][to.item].post(pair, to_owners / 2);
  }
  template <class Own>
  INLINE void send_dots(Own own) {
    const unsigned copy = Team::THREADS - 1 - threadIdx.x;
    if (copy >= Mailboxes::COPIES) return;
    auto* boxes = mailboxes.dots[to_owners % 2][copy];
    reinterpret_cast<Mailbox<T, Dots<T>>*>(boxes)[Team::rank()].post(own(), to_owners / 2);
  }

  INLINE const OwnersInbox<T, Team>& receive_sums() {
    constexpr unsigned PAIRS = Team::PAIRS, PIECES = Mailboxes::PIECES;
    const unsigned buffer = to_owners % 2, use = to_owners++ / 2;
    const auto* own_pairs = mailboxes.pairs[buffer][Team::rank()];
    const auto* own_dots = mailboxes.dots[buffer][Team::rank() % Mailboxes::COPIES];
    Mail<Mailbox<T, Pair<T>>, ceil_div(PAIRS, Team::THREADS)> pairs;
    Mail<Mailbox<T, Piece>, ceil_div(PIECES, Team::THREADS)> dots;
    poll([&] {
      pairs.collect([&](int m) { return own_pairs + min(item(m), PAIRS - 1); });
      dots.collect([&](int m) { return own_dots + min(item(m), PIECES - 1); });
      return pairs.is_from(use) & dots.is_from(use);
    });
#pragma unroll
    for (int m = 0; m * Team::THREADS < PAIRS; ++m)
      if (item(m) < PAIRS) shared.inbox.pairs[item(m)] = pairs.payload(m);
#pragma unroll
    for (int m = 0; m * Team::THREADS < PIECES; ++m)
      if (item(m) < PIECES) reinterpret_cast<Piece*>(shared.inbox.dots)[item(m)] = dots.payload(m);
    __syncthreads();
    return shared.inbox;
  }

  INLINE void publish(unsigned index, Published<T> own) {
    mailboxes.published[round % 2][index].post(own, round / 2);
  }

  INLINE void receive_published() {
    constexpr unsigned ROWS = Team::ROW_SLOTS, SLOTS = ROWS + Team::COLUMN_SLOTS;
    constexpr int EACH = ceil_div(SLOTS, Team::THREADS);
    const auto at = [&](int m) {
      const unsigned i = min(item(m), SLOTS - 1);
      return &mailboxes.published[round % 2]
                                 [i < ROWS ? Team::row_place(i) : Team::column_place(i - ROWS)];
    };
    Published<T> received[EACH];
    Mailboxes::OfPublished::template await_all<EACH>(at, round / 2, received);
#pragma unroll
    for (int m = 0; m < EACH; ++m) {
      const unsigned i = item(m), slot = i < ROWS ? i : i - ROWS + Broadcast<T, Team>::FIRST_COLUMN;
      if (i < SLOTS) shared.broadcasts[round % 2].slots[slot] = received[m];
    }
    ++round;
    __syncthreads();
  }
};

#if __CUDA_ARCH__ >= 900
// The blocks of a cluster, straight into each other's shared memory.
template <class T, class Team>
struct TriangleInCluster {
  static constexpr int OF_PUBLISHED = 2;
  struct Shared {
    Broadcast<T, Team> broadcasts[2];
    OwnersInbox<T, Team> inboxes[2];
    Mbarrier mbarriers[3];  // of the inboxes, and of what is published
  };

  Shared& shared;
  unsigned round = 0;  // the first one has no sums

  INLINE explicit TriangleInCluster(Shared& shared) : shared(shared) {
    if (threadIdx.x < 3) shared.mbarriers[threadIdx.x].initialize();
    __syncwarp();
    sync_cluster();
  }

  // No block may leave while a store of its own is under way.
  INLINE void close() {
    sync_cluster();
    if (threadIdx.x < 3) shared.mbarriers[threadIdx.x].retire();
  }

  template <class Payload>
  INLINE void store(unsigned rank, Payload& to, Payload payload, unsigned mbarrier) {
    using Words = Mailbox<T, Payload>;
    store_remote<Words::WORDS>(rank, &to, bit_cast<Words>(payload).words,
                               shared.mbarriers[mbarrier]);
  }

  INLINE void send_pair(SumAddress<Team> to, Pair<T> pair) {
    store(to.owner, shared.inboxes[round % 2].pairs[to.item], pair, round % 2);
  }
  template <class Own>
  INLINE void send_dots(Own own) {
    const unsigned to = Team::THREADS - 1 - threadIdx.x;
    if (to < Team::BLOCKS)
      store(to, shared.inboxes[round % 2].dots[Team::rank()], own(), round % 2);
  }

  INLINE const OwnersInbox<T, Team>& receive_sums() {
    const OwnersInbox<T, Team>& inbox = shared.inboxes[round % 2];
    Mbarrier& mbarrier = shared.mbarriers[round % 2];
    if (threadIdx.x == 0) mbarrier.expect(sizeof inbox.dots + sizeof inbox.pairs);
    __syncthreads();
    mbarrier.wait((round - 1) / 2 % 2);
    return inbox;
  }

  INLINE void publish(unsigned index, Published<T> own) {
    constexpr int ACROSS = Team::BLOCKS_ACROSS;
    Published<T>* slots = shared.broadcasts[round % 2].slots;
    Published<T>& as_column = slots[Broadcast<T, Team>::FIRST_COLUMN + Team::column_slot(index)];
#pragma unroll
    for (int b = 0; b < ACROSS; ++b)
      store(Team::blocks_down_to(index) * ACROSS + b, slots[Team::row_slot(index)], own,
            OF_PUBLISHED);
#pragma unroll
    for (int b = 0; b < Team::BLOCKS_DOWN; ++b)
      store(b * ACROSS + Team::blocks_across_to(index), as_column, own, OF_PUBLISHED);
  }

  INLINE void receive_published() {
    if (threadIdx.x == 0)
      shared.mbarriers[OF_PUBLISHED].expect((Team::ROW_SLOTS + Team::COLUMN_SLOTS) *
                                            sizeof(Published<T>));
    shared.mbarriers[OF_PUBLISHED].wait(round++ % 2);
  }
};
#endif
