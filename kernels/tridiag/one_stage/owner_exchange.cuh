// How the blocks that share a matrix exchange the product y = A x, when each of them has only a
// part of the sum for an entry of y. Each block *owns* some consecutive indices. It adds up their
// parts, and *publishes* their entries of the update and of the next x to the blocks that need
// them.
//
//   to the owners:   send_pair for the parts of two neighbouring indices, and send_dots for the
//                    block's share of the inner products that all owners need; then receive_sums
//   and back:        publish for each index that a block owns, then receive_published
//
// A quick block can send the next column's parts before a slow owner has read this column's, so the
// parts have two buffers. An index is published only after all its parts have been sent. So what is
// published needs a second buffer only if a team still reads it after sending its parts.
//
// In a grid, each receive is also a barrier of the block. In a cluster it is not, and `meet` is
// that barrier, for a caller that needs one.
//
// A `Team` says where things go. Each of its BLOCKS owns OWNED of the INDICES, and gets SOURCES
// parts for each of those. A block needs SLOTS of the published entries: `slot_index` names them,
// and `for_each_reader` names the blocks that need an index.
#pragma once
#include "common/mailboxes.cuh"

// What the owner of an index tells the tiles after a column: the next column x, and the w of the
// update x w^H with the last x. That w includes the reflector's scale, so v is not sent.
template <class T>
struct alignas(sizeof(T) == 4 ? 8 : 16) Published {
  T w, x;
};

// One round of that, as a block keeps it.
template <class T, class Team>
struct Broadcast {
  Published<T> slots[Team::PADDED_SLOTS];
};

// The sums of two neighbouring slots.
template <class T>
struct alignas(sizeof(T) == 4 ? 8 : 16) Pair {
  T sums[2];

  friend INLINE Pair operator+(Pair a, Pair b) {
    return {{a.sums[0] + b.sums[0], a.sums[1] + b.sums[1]}};
  }
};

// One block's share of the numbers that all owners need.
template <class T, class Team>
using DotsOf = typename Team::template Dots<T>;

// What a block receives for the indices that it owns.
template <class T, class Team>
struct OwnersInbox {
  static constexpr int PAIRS = (Team::SOURCES + 1) * Team::OWNED / 2;

  DotsOf<T, Team> dots[Team::BLOCKS];
  Pair<T> pairs[PAIRS];  // by source, then by index. The last source brings c.
};

// Where one source's pair for an even index goes.
template <class Team>
struct SumAddress {
  unsigned owner, item;

  INLINE SumAddress(unsigned index, unsigned source)
      : owner(index / Team::OWNED), item((source * Team::OWNED + index % Team::OWNED) / 2) {}
};

// `count` rounded up to one that is `rest` more than a multiple of the entries in 128 bytes.
INLINE constexpr int bank_padded(int count, int rest, int entry_bytes) {
  return ceil_div(count - rest, 128 / entry_bytes) * (128 / entry_bytes) + rest;
}

// Calls f(i) for i < COUNT, with as few tests as whole rounds of the threads allow.
template <int COUNT, int THREADS, class F>
INLINE void share_out(unsigned thread, F f) {
#pragma unroll
  for (int first = 0; first < COUNT; first += THREADS)
    if (first + THREADS <= COUNT || thread < COUNT - first) f(first + thread);
}

// One block holds the matrix, and adds up its sums where they lie.
template <class T, class Team>
struct OwnersInBlock {
  struct Shared {
    Broadcast<T, Team> broadcasts[Team::BROADCASTS];
  };

  Shared& shared;
  unsigned round = 0;

  INLINE void publish(unsigned index, Published<T> own) {
    shared.broadcasts[round % Team::BROADCASTS].slots[index] = own;
  }
  INLINE void receive_published() { ++round, __syncthreads(); }
};

using shapes::Triangle::BLOCKS_PER_COPY;

template <class T, class Team>
struct OwnersMailboxes {
  using OfPublished = Mailbox<T, Published<T>>;
  using Piece = Vector<RealOf<T>>;

  OfPublished published[2][Team::INDICES];
  // Every block reads all the dots, which would queue up at the few slices of L2 that hold them.
  // So there are several copies, and a warp's load takes consecutive pieces.
  static constexpr int COPIES = ceil_div(Team::BLOCKS, BLOCKS_PER_COPY);
  static constexpr int PIECES = Team::BLOCKS * sizeof(DotsOf<T, Team>) / sizeof(Piece);
  Mailbox<T, Piece> dots[2][COPIES][PIECES];
  Mailbox<T, Pair<T>> pairs[2][Team::BLOCKS][OwnersInbox<T, Team>::PAIRS];
};

// Any blocks that are resident together, through global memory.
template <class T, class Team>
struct OwnersInGrid {
  using Mailboxes = OwnersMailboxes<T, Team>;
  using Piece = typename Mailboxes::Piece;
  struct Shared {
    Broadcast<T, Team> broadcasts[Team::BROADCASTS];
    OwnersInbox<T, Team> inbox;
  };

  Shared& shared;
  Mailboxes& mailboxes;
  unsigned round = 0, to_owners = 0;  // a matrix has one more round of the first kind

  static INLINE unsigned item(int m) { return m * Team::THREADS + threadIdx.x; }

  INLINE void meet() {}

  INLINE void send_pair(SumAddress<Team> to, Pair<T> pair) {
    mailboxes.pairs[to_owners % 2][to.owner][to.item].post(pair, to_owners / 2);
  }
  template <class Own>
  INLINE void send_dots(unsigned copy, Own own) {
    if (copy >= Mailboxes::COPIES) return;
    auto* boxes = mailboxes.dots[to_owners % 2][copy];
    reinterpret_cast<Mailbox<T, DotsOf<T, Team>>*>(boxes)[Team::rank()].post(own(), to_owners / 2);
  }

  INLINE const OwnersInbox<T, Team>& receive_sums() {
    constexpr unsigned PAIRS = OwnersInbox<T, Team>::PAIRS, PIECES = Mailboxes::PIECES;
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
    constexpr unsigned SLOTS = Team::SLOTS;
    constexpr int EACH = ceil_div(SLOTS, Team::THREADS);
    const auto at = [&](int m) {
      return &mailboxes.published[round % 2][Team::slot_index(min(item(m), SLOTS - 1))];
    };
    Published<T> received[EACH];
    Mailboxes::OfPublished::template await_all<EACH>(at, round / 2, received);
#pragma unroll
    for (int m = 0; m < EACH; ++m) {
      const unsigned i = item(m), slot = Team::padded_slot(i);
      if (i < SLOTS) shared.broadcasts[round % Team::BROADCASTS].slots[slot] = received[m];
    }
    ++round;
    __syncthreads();
  }
};

#if __CUDA_ARCH__ >= 900
// The blocks of a cluster, straight into each other's shared memory.
template <class T, class Team>
struct OwnersInCluster {
  static constexpr int OF_PUBLISHED = 2;
  struct Shared {
    Broadcast<T, Team> broadcasts[Team::BROADCASTS];
    OwnersInbox<T, Team> inboxes[2];
    Mbarrier mbarriers[3];  // of the inboxes, and of what is published
  };

  Shared& shared;
  unsigned round = 0;  // the first one has no sums

  INLINE explicit OwnersInCluster(Shared& shared) : shared(shared) {
    if (threadIdx.x < 3) shared.mbarriers[threadIdx.x].initialize();
    __syncwarp();
    sync_cluster();
  }

  // No block may leave while a store of its own is under way.
  INLINE void close() {
    sync_cluster();
    if (threadIdx.x < 3) shared.mbarriers[threadIdx.x].retire();
  }

  INLINE void meet() { __syncthreads(); }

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
  INLINE void send_dots(unsigned to, Own own) {
    if (to < Team::BLOCKS)
      store(to, shared.inboxes[round % 2].dots[Team::rank()], own(), round % 2);
  }

  INLINE const OwnersInbox<T, Team>& receive_sums() {
    const OwnersInbox<T, Team>& inbox = shared.inboxes[round % 2];
    Mbarrier& mbarrier = shared.mbarriers[round % 2];
    if (threadIdx.x == 0) mbarrier.expect(sizeof inbox.dots + sizeof inbox.pairs);
    mbarrier.wait((round - 1) / 2 % 2);
    return inbox;
  }

  INLINE void publish(unsigned index, Published<T> own) {
    Published<T>* slots = shared.broadcasts[round % Team::BROADCASTS].slots;
    Team::for_each_reader(
        index, [&](unsigned rank, unsigned slot) { store(rank, slots[slot], own, OF_PUBLISHED); });
  }

  INLINE void receive_published() {
    if (threadIdx.x == 0) shared.mbarriers[OF_PUBLISHED].expect(Team::SLOTS * sizeof(Published<T>));
    shared.mbarriers[OF_PUBLISHED].wait(round++ % 2);
  }
};
#endif
