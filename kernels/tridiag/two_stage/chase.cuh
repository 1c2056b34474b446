// What the symmetric and the bidiagonal bulge chase share: the messages between neighbouring
// positions, the steps on a bulge, and the order of a block's tasks. `chase.cu` describes the
// method, and says what a position, a window and a task are.
//
// A *bulge* is a square half of a window that fills in. It takes a reflector from the right, makes
// its own from its first column, and applies that from the left. At the start of a task its last
// row is zero but for the last entry, which is the beta that the position below found in the sweep
// before. A 1 stands for that beta until it arrives.
#pragma once
#include "common/mailboxes.cuh"
#include "tridiag/householder.cuh"
#include "tridiag/two_stage/window.cuh"

// A lane's entries of a row or a column.
template <class T>
struct alignas(Products<T>) Pair {
  T low, high;

  static INLINE Pair of(const T* x) { return {x[lane_index()], x[lane_index() + 32]}; }
  INLINE void store(T* x) const { x[lane_index()] = low, x[lane_index() + 32] = high; }
};

// One for the even sweeps and one for the odd ones, since a sender can be a sweep ahead.
template <class T>
struct alignas(16) Inbox {
  using Box = Mailbox<T, Padded<T>>;
  Box column[BANDWIDTH], row[BANDWIDTH], beta[2];  // from above, and twice from below

  static INLINE Pair<T> await(const Box* boxes, unsigned round) {
    Padded<T> found[2];
    Box::template await_all<2>([&](int i) { return boxes + lane_index() + 32 * i; }, round, found);
    return {found[0].entry[0], found[1].entry[0]};
  }
};
static_assert(2 * sizeof(Inbox<float>) == INBOX_BOXES * sizeof(Word));

template <class T>
struct SharedReflector {
  using Real = RealOf<T>;
  T v[BANDWIDTH];
  Reflector<T> h;

  // By one warp, which learns the last entry's factor late. Two blocks must agree on whether it is
  // the identity, so the norm's bits are fixed. Returns beta.
  template <class Factor>
  INLINE Real make(Pair<T> x, Factor last_factor) {
    const int lane = lane_index();
    const Real low = lane > 0 ? add_square(x.low, Real(0)) : 0;
    const Real others = group_sum<32>(lane < 31 ? add_square(x.high, low) : low);
    const T alpha = from_lane(x.low, 0), unscaled = from_lane(x.high, 31);
    const T last = last_factor() * unscaled;
    const Reflector<T> made(alpha, add_square(last, others));
    Pair<T>{lane > 0 ? made.scale * x.low : T(1), made.scale * (lane < 31 ? x.high : last)}.store(
        v);
    if (lane == 0) h = made;
    return made.beta;
  }
};

template <class T>
struct BulgeShared {
  SharedReflector<T> own;
  T times_x[SQUARE_WARPS][BANDWIDTH];  // each warp's part of the product with the column x
  T first_column[BANDWIDTH], factors[BANDWIDTH], v_times[BANDWIDTH];
  RealOf<T> beta_below;
};

template <class T>
struct WindowShared {
  SharedReflector<T> above;
  T x[BANDWIDTH], alpha;  // the column from above with a zero in front, and its first entry
  BulgeShared<T> b;
  // What a sweep leaves for the next: from the second entry on B's new column, which ends in a 1,
  // and then the beta that the column from above lacks.
  T carried[BANDWIDTH + 2];
};

// One sweep's work at one position.
template <class T>
struct Task {
  using Real = RealOf<T>;
  using Box = typename Inbox<T>::Box;

  Window<T>& w;
  Inbox<T> (*const inboxes)[2];  // this position's, between those of its neighbours
  const int n, sweep, position;
  T row_v[ROWS];

  INLINE bool next_has_rows(int in_sweep) const {
    return in_sweep + 1 + (position + 1) * BANDWIDTH < n;
  }
  INLINE bool gets_row() const { return sweep > 0 && next_has_rows(sweep - 1); }
  INLINE Inbox<T>& inbox(int neighbour) const { return inboxes[neighbour][sweep & 1]; }
  INLINE Inbox<T>& last_inbox() const { return inboxes[0][~sweep & 1]; }
  INLINE unsigned round() const { return unsigned(sweep) / 2; }
  INLINE unsigned last_round() const { return unsigned(sweep - 1) / 2; }

  INLINE void send_column(Pair<T> x) const {
    if (!next_has_rows(sweep)) return;
    inbox(1).column[lane_index()].post({x.low}, round());
    inbox(1).column[lane_index() + 32].post({x.high}, round());
  }

  // Position 0 has column s alone, as B's last. The reflector it is given swaps that to the front.
  INLINE void receive_column(WindowShared<T>& shared) const {
    const int lane = lane_index();
    Pair<T> x = {0, -Real(lane == 31)};
    if (position > 0) {
      const Real beta = sweep > 0 && lane == 31 ? real(shared.carried[BANDWIDTH + 1]) : 1;
      x = Inbox<T>::await(inbox(0).column, round());
      x.high = beta * x.high;
    }
    if (lane == 0) shared.alpha = x.low, x.low = 0;
    x.store(shared.x);
  }

  INLINE void remake_reflector(WindowShared<T>& shared) const {
    Pair<T> x = Pair<T>::of(shared.x);
    if (lane_index() == 0) x.low = position > 0 ? shared.alpha : T(1);
    if (position > 0) {
      shared.above.make(x, [] { return Real(1); });
    } else {
      x.store(shared.above.v);
      if (lane_index() == 0) shared.above.h.tau = shared.above.h.scale = 1;
    }
  }

  INLINE void look_for_beta(Mail<Box, 1>& mail, int which) const {
    mail.collect([&](int) { return last_inbox().beta + which; });
  }

  // By the warp that has looked for it once.
  INLINE Real await_beta(BulgeShared<T>& bulge, Mail<Box, 1>& mail, int which) const {
    Real below = sweep == 0;
    if (gets_row()) {
      if (__any_sync(ALL_LANES, !mail.is_from(last_round())))
        poll([&] { return look_for_beta(mail, which), mail.is_from(last_round()); });
      below = real(mail.payload(0).entry[0]);
    }
    if (lane_index() == 0) bulge.beta_below = below;
    return below;
  }

  INLINE void set_last_column(const T* column) {
    if (sweep > 0) w.for_last_column([&](T& entry, int r) { entry = w.of_row(column, r); });
  }

  // By x rather than v, so that it need not wait for the norm.
  INLINE void multiply_from_right(BulgeShared<T>& bulge, const T* x) {
    T dots[ROWS] = {};
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
      const T of_x = w.of_column(x, c);
#pragma unroll
      for (int r = 0; r < ROWS; ++r) dots[r] = fma(w.a[r][c], of_x, dots[r]);
    }
    w.copy_first_column(bulge.first_column);
    T* const sums = bulge.times_x[w.warp & (SQUARE_WARPS - 1)];
    group_sums<WARP_ACROSS, ROWS>(dots, [&](int r, T dot) { sums[w.row(r)] = dot; });
  }

  INLINE void multiply_b(WindowShared<T>& shared) {
    set_last_column(shared.carried + 1);
    multiply_from_right(shared.b, shared.x);
  }

  // The first column after the reflector h from the right, by one warp. It leaves each row's factor
  // for the other columns. `missing` is what the product with h's v lacks, if anything.
  INLINE Pair<T> new_column(BulgeShared<T>& bulge, const Reflector<T>& h,
                            const Pair<T>* missing = nullptr) const {
    const auto entry = [&](int half) {
      const int i = lane_index() + 32 * half;
      const Products<T> row = {sum_of<SQUARE_WARPS>(bulge.times_x[0] + i, BANDWIDTH),
                               bulge.first_column[i]};
      T times_v = h.times_v(row);
      if (missing) times_v = times_v + (half ? missing->high : missing->low);
      const T factor = -h.tau * times_v;
      bulge.factors[i] = factor;
      return row.c + factor;
    };
    return {entry(0), entry(1)};
  }

  INLINE void update_from_right(const BulgeShared<T>& bulge, const SharedReflector<T>& given) {
    T u[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) u[c] = conj(w.of_column(given.v, c));
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const T factor = w.of_row(bulge.factors, r);
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) w.a[r][c] = fma(factor, u[c], w.a[r][c]);
    }
  }

  INLINE void scale_last_row(const BulgeShared<T>& bulge) {
    w.for_last_row([&](T& entry, int) { entry = bulge.beta_below * entry; });
  }

  // Over the thread's own rows, whose entries of v it keeps.
  INLINE void dots_with_columns(const SharedReflector<T>& own, T (&dots)[COLUMNS]) {
#pragma unroll
    for (T& dot : dots) dot = 0;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      row_v[r] = w.of_row(own.v, r);
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) dots[c] = fma(conj(row_v[r]), w.a[r][c], dots[c]);
    }
  }

  INLINE void multiply_from_left(BulgeShared<T>& bulge) {
    T dots[COLUMNS];
    dots_with_columns(bulge.own, dots);
    w.sum_columns(dots, bulge.v_times);
  }

  // The threads that hold the first row call `pass_row` as soon as that is done.
  template <class Pass>
  INLINE void update_from_left(const BulgeShared<T>& bulge, Pass pass_row) {
    T factors[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      factors[c] = -conj(bulge.own.h.tau) * w.of_column(bulge.v_times, c);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) w.a[r][c] = fma(row_v[r], factors[c], w.a[r][c]);
      if (r == 0 && w.top == 0) pass_row();
    }
  }

  INLINE void record(const SharedReflector<T>& made, SweepBlock<T>* blocks) const {
    if (!blocks) return;
    T* row = blocks[SweepBlock<T>::index(n, sweep, position)].rows[sweep & (blocks->SWEEPS - 1)];
    Pair<T>::of(made.v).store(row);
    if (lane_index() == 0) row[BANDWIDTH] = made.h.tau;
  }
};

// A team of `blocks` takes a matrix, and block t of it the positions t, t + blocks, ... If they are
// too few, a block takes TURNS, and keeps all windows but one in `stored`, by position.
template <class T>
struct Team {
  Offset blocks;
  typename Window<T>::Stored* stored;
  Inbox<T> (*inboxes)[2];

  INLINE int matrix() const { return blockIdx.x / int(blocks); }
  INLINE int block() const { return blockIdx.x % int(blocks); }

  // Calls fill(window, position) before a position's first task, work(task) for each task, and then
  // finish(task) for those of the last sweep.
  template <bool TURNS, class Fill, class Work, class Finish>
  INLINE void run(int n, int sweeps, WindowShared<T>& shared, Fill fill, Work work,
                  Finish finish) const {
    const int positions = ceil_div(n - 1, BANDWIDTH), first = block(), base = matrix() * positions;
    Window<T> window;
    const auto task = [&](int sweep, int position) -> Task<T> {
      return {window, inboxes + (base + position), n, sweep, position};
    };
    const int own_sweeps = min(sweeps, n - 1 - first * BANDWIDTH);
    if constexpr (!TURNS) {
      window.move_to(0), fill(window, first);
      for (int sweep = 0; sweep < own_sweeps; ++sweep) {
        if (sweep > 0) window.slide_to(sweep);
        work(task(sweep, first));
      }
      if (own_sweeps == sweeps) finish(task(sweeps - 1, first));
    } else {
      // A task waits only for tasks of an earlier time 2 sweep + position, so this order cannot
      // jam.
      T& carried = shared.carried[min(int(threadIdx.x), BANDWIDTH + 1)];
      for (int time = first, held = -1; time < 2 * own_sweeps + positions; ++time)
        for (int position = first; position <= time && position < positions;
             position += int(blocks)) {
          const int sweep = (time - position) >> 1, index = base + position;
          if ((time - position) & 1 || sweep >= sweeps || sweep + 1 + position * BANDWIDTH >= n)
            continue;
          if (index != held) {
            __syncthreads();
            if (held >= 0) window.store(stored[held], threadIdx.x < BANDWIDTH + 2 ? carried : T(0));
            if (sweep == 0)
              window.move_to(0), fill(window, position);
            else if (const T more = window.load(stored[index]); threadIdx.x < BANDWIDTH + 2)
              carried = more;
            held = index;
            __syncthreads();
          }
          work(task(sweep, position));
          if (sweep == sweeps - 1) finish(task(sweep, position));
          window.slide_to(sweep + 1);
        }
    }
  }
};
