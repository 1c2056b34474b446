// Reduces columns of a triangle that several blocks hold: see triangle.cuh.
//
// No block has a whole row, so a column takes the two exchanges of owner_exchange.cuh. To keep the
// blocks busy meanwhile, the tiles run one update behind the matrix: they hold
// B = A + v w^H + w v^H when they multiply x, and take that update while the sums travel. The
// owners make up for it, as LAPACK's latrd does:  A x = B x - v (w^H x) - w (v^H x).
//
// The two halves of a block take the other jobs at different times, so that one half of the warps
// multiplies and adds while the other half waits:
//
//     the owners     | multiply | update          | take the step | wait |
//     the senders    | multiply | send the sums | update          | wait |
//
// The last warp of the owners also sends the block's share of the inner products, before it
// updates.
#pragma once
#include "tridiag/one_stage/triangle.cuh"

template <class T, class Team, class Exchange>
struct TriangleInBlocks {
  using Real = RealOf<T>;
  using Dots = DotsOf<T, Team>;
  static constexpr int THREADS = Team::THREADS, OWNED = Team::OWNED;
  static constexpr int HALF = THREADS > 32 ? THREADS / 2 : 32;  // one warp takes both jobs
  static constexpr int OWNING_WARPS = ceil_div(OWNED < HALF ? OWNED : HALF, 32);
  static_assert(Team::DOWN + Team::ACROSS <= 32);

  // What the owners find out about the next x, which goes into the next Dots.
  struct AboutX {
    static constexpr int REALS = IS_COMPLEX<T> ? 8 : 4;  // xx, x^H v and x^H w, and some zeros

    alignas(16) Real parts[REALS][OWNING_WARPS];
    Update<T> head_update;
    T alpha;
  };

  struct Shared {
    typename Exchange::Shared exchange;
    TilesShared<T, Team> tiles;
    T last_x[Team::SLOTS];
    T owned[OWNED];                  // of the column under reduction
    Update<T> owned_updates[OWNED];  // that the tiles have yet to take
    AboutX about_x[2];               // by the column's parity
    alignas(16) Real xy_parts[THREADS];
  };

  Shared& shared;
  Exchange& exchange;
  HeldTriangle<T, Team> triangle;

  INLINE const Published<T>* published() const { return shared.exchange.broadcasts[0].slots; }
  static INLINE int index(unsigned own) { return Team::rank() * OWNED + own; }

  // An owner t takes the indices t, t + HALF, ... of its block. It advances them all before it uses
  // any, so that their loads overlap. Past the last index it repeats its first, in place of a test.
  template <class Advance, class Use>
  static INLINE void for_each_owned(Advance advance, Use use) {
    constexpr int ENTRIES = ceil_div(OWNED, HALF);
    const auto own = [](int m) { return m * HALF + threadIdx.x; };
    const auto exists = [&](int m) { return (m + 1) * HALF <= OWNED || own(m) < OWNED; };
    if (!exists(0)) return;
    Advanced<T> found[ENTRIES];
#pragma unroll
    for (int m = 0; m < ENTRIES; ++m) found[m] = advance(own(exists(m) ? m : 0));
#pragma unroll
    for (int m = 0; m < ENTRIES; ++m)
      if (exists(m)) use(own(m), found[m]);
  }

  // By the owners' warps. advance(own) gives the `Advanced` that has column k, and store(index,
  // that) follows once it is published.
  template <class Advance, class Store>
  INLINE void publish_column(int k, Advance advance, Store store) {
    AboutX& about = shared.about_x[k % 2];
    Real xx = 0;
    Update<T> along = {0, 0};
    for_each_owned(advance, [&](unsigned own, Advanced<T> found) {
      const auto [update, entry, x, v] = found;
      exchange.publish(index(own), {update.w, x});
      store(index(own), found);
      shared.owned[own] = entry, shared.owned_updates[own] = update;
      if (index(own) == k + 1) about.alpha = entry, about.head_update = update;
      xx += inner(x, x);
      along = {fma(conj(x), update.v, along.v), fma(conj(x), update.w, along.w)};
    });
    Real dots[8] = {xx, real(along.v), real(along.w), 0, imag(along.v), imag(along.w)};
    group_sums<32, AboutX::REALS>(dots,
                                  [&](int i, Real sum) { about.parts[i][warp_index()] = sum; });
  }

  // The next broadcast arrives while the tiles take the update, so its operands are copied.
  INLINE void keep_update() {
    share_out<Team::SLOTS, THREADS>(threadIdx.x, [&](unsigned i) {
      const Published<T> now = published()[Team::padded_slot(i)];
      shared.tiles.updates[Team::padded_slot(i)] = {shared.last_x[i], now.w};
      shared.last_x[i] = now.x;
    });
  }

  // By a whole warp. Each lane takes one thread's part of the head's y.
  INLINE Dots block_dots(int k) const {
    const TilesShared<T, Team>& tiles = shared.tiles;
    const unsigned head = k + 1, place = head % Team::PATCH, lane = lane_index();
    const bool in_row = lane < Team::ACROSS && Team::blocks_down_to(head) == Team::block_down();
    const bool in_column =
        lane - Team::ACROSS < Team::DOWN && Team::blocks_across_to(head) == Team::block_across();
    const T* part = in_column ? tiles.column_parts[lane - Team::ACROSS] + Team::column_slot(place)
                              : tiles.row_parts[lane % Team::ACROSS] + Team::row_slot(place);
    const AboutX& about = shared.about_x[k % 2];
    const auto total = [&](int i) { return sum_of<OWNING_WARPS>(about.parts[i]); };
    Dots dots = {{total(1), total(2)},
                 about.head_update,
                 group_sum<32>(in_row || in_column ? *part : T(0)),
                 about.alpha,
                 total(0),
                 group_sum<32>(sum_of<Team::WARPS>(shared.xy_parts + lane, 32)),
                 tiles.head_c(head)};
    if constexpr (IS_COMPLEX<T>) dots.along.v.im = total(4), dots.along.w.im = total(5);
    return dots;
  }

  // The senders take the rows from their first warp on, and the columns from their last.
  INLINE void send_sums(int k) {
    const TilesShared<T, Team>& tiles = shared.tiles;
    const bool holds_head = Team::blocks_across_to(k + 1) == Team::block_across();
    const unsigned from_last = (Team::WARPS - 1 - warp_index()) * 32 + lane_index();
    share_out<Team::ROW_SLOTS / 2, HALF>(threadIdx.x % HALF, [&](unsigned pair) {
      const unsigned index = Team::index_at(Team::row_place(2 * pair), triangle.left);
      const Pair<T> c = reinterpret_cast<const Pair<T>*>(tiles.c)[pair];
      exchange.send_pair({index, Team::block_across()}, tiles.template row_sum<Pair<T>>(2 * pair));
      if (holds_head) exchange.send_pair({index, Team::SOURCES}, c);
    });
    share_out<Team::COLUMN_SLOTS / 2, HALF>(from_last, [&](unsigned pair) {
      const unsigned index = Team::index_at(Team::column_place(2 * pair), triangle.left);
      exchange.send_pair({index, Team::BLOCKS_ACROSS + Team::block_down()},
                         tiles.template column_sum<Pair<T>>(2 * pair));
    });
  }

  // By whole warps.
  static INLINE Dots team_dots(const Dots* parts, int head) {
    constexpr int BLOCKS = Team::BLOCKS, LANES = BLOCKS <= 4 ? 1 : BLOCKS <= 16 ? 4 : 32;
    const Dots& owner = parts[unsigned(head) / OWNED];
    const int holder =
        Team::blocks_down_to(head) * Team::BLOCKS_ACROSS + Team::blocks_across_to(head);
    Dots sum = {{0, 0}, owner.head_update, 0, owner.alpha, 0, 0, parts[holder].head_c};
#pragma unroll
    for (int first = 0; first < BLOCKS; first += LANES) {
      const unsigned block = first + threadIdx.x % LANES;
      if (block >= BLOCKS) break;
      const Dots& part = parts[block];
      sum.along = {sum.along.v + part.along.v, sum.along.w + part.along.w};
      sum.head_y = sum.head_y + part.head_y;
      sum.xx += part.xx, sum.xy += part.xy;
    }
    sum.along = {group_sum<LANES>(sum.along.v), group_sum<LANES>(sum.along.w)};
    sum.head_y = group_sum<LANES>(sum.head_y);
    sum.xx = group_sum<LANES>(sum.xx), sum.xy = group_sum<LANES>(sum.xy);
    return sum;
  }

  // By the owners' warps. The sums are those of B, and become those of A.
  INLINE void take_step(int k, const OwnersInbox<T, Team>& inbox) {
    const Dots dots = team_dots(inbox.dots, k + 1);
    const auto corrected = [&](Update<T> update, T y, T c) {
      return Products<T>{update.applied(y, dots.along), update.applied(c, dots.head_update)};
    };
    const Step<T> step({dots.alpha, dots.xx}, corrected(dots.head_update, dots.head_y, dots.head_c),
                       fma(Real(-2), inner(dots.along.v, dots.along.w), dots.xy));
    publish_column(
        k + 1,
        [&](unsigned own) {
          const T* sums = inbox.pairs[0].sums + own;
          const Products<T> products =
              corrected(shared.owned_updates[own], sum_of<Team::SOURCES>(sums, OWNED),
                        sums[Team::SOURCES * OWNED]);
          return triangle.advance(step, k, index(own), shared.owned[own], products);
        },
        [&](int i, Advanced<T> found) { triangle.store_step(step, k, i, found); });
  }

  INLINE void reduce_column(int k) {
    triangle.share_head_column(k + 1);
    exchange.receive_published();
    keep_update();
    shared.xy_parts[threadIdx.x] = triangle.multiply(published(), k + 1).xy;
    __syncthreads();
    if (threadIdx.x >= THREADS - HALF) send_sums(k);
    if (warp_index() == HALF / 32 - 1) {
      const Dots dots = block_dots(k);
      exchange.send_dots(lane_index(), [&] { return dots; });
    }
    triangle.update();
    const auto& inbox = exchange.receive_sums();
    if (warp_index() < OWNING_WARPS) take_step(k, inbox);
    exchange.meet();
  }

  INLINE void reduce(ColumnRange range) {
    triangle.load();
    Team::clear_padding(shared.exchange.broadcasts[0].slots);
    share_out<Team::SLOTS, THREADS>(threadIdx.x, [&](unsigned i) { shared.last_x[i] = 0; });
    if (warp_index() < OWNING_WARPS)
      publish_column(
          0, [&](unsigned own) { return triangle.begin(index(own)); }, [](int, Advanced<T>) {});
    __syncthreads();
    triangle.for_each_column(range.steps, [&](int k) { reduce_column(k); });
    exchange.receive_published();
    keep_update();
    __syncthreads();
    triangle.update();
    share_out<OWNED, THREADS>(threadIdx.x, [&](unsigned own) {
      triangle.hand_over(range, index(own), shared.owned[own]);
    });
    triangle.store(range);
  }
};
