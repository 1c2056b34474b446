// Band to tridiagonal by bulge chasing, with all sweeps pipelined in one launch (LAPACK: sb2st).
//
// In sweep s, position j owns the BANDWIDTH rows from s + 1 + j BANDWIDTH on, as a window [B | D].
// It applies the last position's reflector to B from the right, makes its own from B's first
// column, and applies that to B and to both sides of D. The window's first row then leaves,
// upwards.
//
// The column's last entry is a multiple of the beta that the position below found a sweep ago. That
// position gets the column without this factor, puts it in, and makes the same reflector itself. So
// a message down and the answer up have two sweeps' time, in place of one.
//
// A task has four steps, with a barrier before each. Warps that a step leaves idle have other jobs:
//
//       B's warps              D's warps
//   1   B x, for the x above   UPPER_REFLECTOR: makes that of the position above again
//   2                          OWN_REFLECTOR: sends the column, makes v
//                              ROW_RECEIVER: gets the row from below
//   3   B H, v^H B             v^H D
//   4   H^H B, sends the row   H^H D H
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
  T v[BANDWIDTH];
  Reflector<T> h;

  // By one warp, which learns the last entry's factor late. Two blocks must agree on whether it is
  // the identity, so the norm's bits are fixed.
  template <class Factor>
  INLINE void make(Pair<T> x, Factor last_factor) {
    using Real = RealOf<T>;
    const int lane = lane_index();
    const Real low = lane > 0 ? add_square(x.low, Real(0)) : 0;
    const Real others = group_sum<32>(lane < 31 ? add_square(x.high, low) : low);
    const T alpha = from_lane(x.low, 0), unscaled = from_lane(x.high, 31);
    const T last = last_factor() * unscaled;
    const Reflector<T> made(alpha, add_square(last, others));
    Pair<T>{lane > 0 ? made.scale * x.low : T(1), made.scale * (lane < 31 ? x.high : last)}.store(
        v);
    if (lane == 0) h = made;
  }
};

template <class T>
struct Chased {
  RealOf<T>*d, *e;
  SweepBlock<T>* reflectors;  // may be null
  T* rest;                    // zeros, for the band that is left, 2 BANDWIDTH wide; may be null
};

template <class T>
struct ChaseShared {
  SharedReflector<T> above, own;
  T x[BANDWIDTH], bx[SQUARE_WARPS][BANDWIDTH];  // the column from above, but for its first entry
  T alpha, first_column[BANDWIDTH], factors[BANDWIDTH], new_row[BANDWIDTH];
  T v_times[2][BANDWIDTH];  // v^H B and v^H D
  RealOf<T> vdv[SQUARE_WARPS], beta_below;
  // What a sweep leaves for the next: D's first column, then a 1, and its beta. From the second
  // entry on that is B's new column, in which the 1 stands for the beta of the position below.
  T carried[BANDWIDTH + 2];
  Chased<T> out;
};

template <class T>
struct ChaseTask {
  using Real = RealOf<T>;
  using Box = typename Inbox<T>::Box;
  enum Role {
    COLUMN_RECEIVER,
    RECORDER,
    UPPER_REFLECTOR = SQUARE_WARPS,
    OWN_REFLECTOR,
    ROW_RECEIVER
  };  // of warps

  ChaseShared<T>& shared;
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

  // Position 0 has column s alone, as B's last. The reflector it is given swaps that to the front.
  INLINE void receive_column() {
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

  INLINE void remake_reflector() {
    Pair<T> x = Pair<T>::of(shared.x);
    if (lane_index() == 0) x.low = position > 0 ? shared.alpha : T(1);
    if (position > 0) return shared.above.make(x, [] { return Real(1); });
    x.store(shared.above.v);
    if (lane_index() == 0) shared.above.h.tau = shared.above.h.scale = 1;
  }

  // By x rather than v, so that it need not wait for the norm.
  INLINE void multiply_from_right() {
    if (sweep > 0)
      w.for_last_column([&](T& entry, int r) { entry = w.of_row(shared.carried + 1, r); });
    T dots[ROWS] = {};
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
      const T x = w.of_column(shared.x, c);
#pragma unroll
      for (int r = 0; r < ROWS; ++r) dots[r] = fma(w.a[r][c], x, dots[r]);
    }
    w.copy_first_column(shared.first_column);
    group_sums<WARP_ACROSS, ROWS>(dots, [&](int r, T dot) { shared.bx[w.warp][w.row(r)] = dot; });
  }

  // Row i's entry of B's new first column. It leaves the factor for the other columns.
  INLINE T new_entry(int i) {
    const Reflector<T>& h = shared.above.h;
    const Products<T> row = {sum_of<SQUARE_WARPS>(shared.bx[0] + i, BANDWIDTH),
                             shared.first_column[i]};
    const T factor = -h.tau * h.times_v(row);
    shared.factors[i] = factor;
    return row.c + factor;
  }

  INLINE void make_reflector() {
    Mail<Box, 1> from_below;
    look_for_beta(from_below);
    const int lane = lane_index();
    const Pair<T> x = {new_entry(lane), new_entry(lane + 32)};
    if (next_has_rows(sweep)) {
      inbox(1).column[lane].post({x.low}, round());
      inbox(1).column[lane + 32].post({x.high}, round());
    }
    shared.own.make(x, [&] {
      Real below = sweep == 0;
      if (gets_row()) {
        if (__any_sync(ALL_LANES, !from_below.is_from(last_round())))
          poll([&] { return look_for_beta(from_below), from_below.is_from(last_round()); });
        below = real(from_below.payload(0).entry[0]);
      }
      if (lane == 0) shared.beta_below = below;
      return below;
    });
  }

  INLINE void look_for_beta(Mail<Box, 1>& mail) const {
    mail.collect([&](int) { return last_inbox().beta; });
  }

  // Of the row that has left the window below, the diagonal entry comes first.
  INLINE void receive_row() {
    const Pair<T> row =
        gets_row() ? Inbox<T>::await(last_inbox().row, last_round()) : Pair<T>{0, 0};
    shared.new_row[(lane_index() - 1) & LAST] = row.low,
                                        shared.new_row[lane_index() + 31] = row.high;
  }

  INLINE void update_from_right() {
    T u[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) u[c] = conj(w.of_column(shared.above.v, c));
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const T factor = w.of_row(shared.factors, r);
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) w.a[r][c] = fma(factor, u[c], w.a[r][c]);
    }
    w.for_last_row([&](T& entry, int) { entry = shared.beta_below * entry; });
  }

  INLINE void take_new_row() {
    w.for_last_column([&](T& entry, int r) { entry = conj(w.of_row(shared.new_row, r)); });
    w.for_last_row([&](T& entry, int c) { entry = w.of_column(shared.new_row, c); });
  }

  // Leaves v^H B in shared memory, or v^H D and parts of v^H D v.
  template <bool OF_D>
  INLINE void multiply_from_left() {
    T dots[COLUMNS] = {};
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      row_v[r] = w.of_row(shared.own.v, r);
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) dots[c] = fma(conj(row_v[r]), w.a[r][c], dots[c]);
    }
    Real vdv = 0;
#pragma unroll
    for (int c = 0; c < COLUMNS && OF_D; ++c)
      vdv += inner(conj(dots[c]), w.of_column(shared.own.v, c));
    if (OF_D) vdv = group_sum<32>(vdv);
    group_sums<DOWN, COLUMNS, WARP_ACROSS>(
        dots, [&](int c, T dot) { shared.v_times[OF_D][w.column(c)] = dot; });
    if (OF_D && lane_index() == 0) shared.vdv[w.warp - SQUARE_WARPS] = vdv;
  }

  INLINE void update_b() {
    T factors[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      factors[c] = -conj(shared.own.h.tau) * w.of_column(shared.v_times[0], c);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) w.a[r][c] = fma(row_v[r], factors[c], w.a[r][c]);
      if (r == 0 && w.top == 0 && position > 0) pass_row();
    }
  }

  // B's first row goes upwards. In place of the beta, which has gone ahead, goes D's corner.
  INLINE void pass_row() {
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      if (c > 0 || w.left != 0) w.of_column(inbox(-1).row, c).post({w.a[0][c]}, round());
  }

  INLINE void update_d() {
    const Reflector<T> h = shared.own.h;
    const Real vdv = sum_of<SQUARE_WARPS>(shared.vdv);
    const T* vd = shared.v_times[1];
    Update<T> of_column[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      of_column[c] = h.update(w.of_column(shared.own.v, c), conj(w.of_column(vd, c)), vdv);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const Update<T> of_row = h.update(row_v[r], conj(w.of_row(vd, r)), vdv);
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) w.a[r][c] = of_row.applied(w.a[r][c], of_column[c]);
      if (r == 0 && (w.top | w.left) == 0) pass_corner(real(w.a[0][0]));
    }
    w.copy_first_column(shared.carried);
  }

  INLINE void pass_corner(Real corner) {
    if (position > 0) return inbox(-1).row[0].post({T(corner)}, round());
    shared.out.e[sweep] = shared.own.h.beta, shared.out.d[sweep + 1] = corner;
  }

  INLINE void pass_beta() {
    const T beta = shared.own.h.beta;
    if (position > 0) inbox(-1).beta->post({beta}, round());
    shared.carried[BANDWIDTH] = 1, shared.carried[BANDWIDTH + 1] = beta;
  }

  INLINE void record_reflector() const {
    SweepBlock<T>& block = shared.out.reflectors[SweepBlock<T>::index(n, sweep, position)];
    T* row = block.rows[sweep & (block.SWEEPS - 1)];
    Pair<T>::of(shared.own.v).store(row);
    if (lane_index() == 0) row[BANDWIDTH] = shared.own.h.tau;
  }

  // Rows are counted from the first of position 0. Of B's first column, only beta is left.
  INLINE void store_rest() {
    w.for_each([&](T entry, int, int r, int c) {
      const int i = position * BANDWIDTH + r, j = (position - 1) * BANDWIDTH + c;
      if (c == 0) entry = r == 0 ? shared.own.h.beta : 0;
      if (0 <= j && j <= i && sweep + 1 + i < n)
        shared.out.rest[Offset(j) * 2 * BANDWIDTH + i - j] = i == j ? T(real(entry)) : entry;
    });
  }

  INLINE void run() {
    const int role = w.warp;
    w.move_to(sweep);
    if (role == COLUMN_RECEIVER) receive_column();
    __syncthreads();
    if (!w.holds_d()) multiply_from_right();
    if (role == UPPER_REFLECTOR) remake_reflector();
    __syncthreads();
    if (role == OWN_REFLECTOR) make_reflector();
    if (role == ROW_RECEIVER) receive_row();
    __syncthreads();
    if (w.holds_d()) {
      if (threadIdx.x == THREADS - 1) pass_beta();
      if (sweep > 0) take_new_row();
      multiply_from_left<true>();
    } else {
      update_from_right();
      multiply_from_left<false>();
    }
    __syncthreads();
    w.holds_d() ? update_d() : update_b();
    if (role == RECORDER && shared.out.reflectors) record_reflector();
  }
};

// A team of `blocks` takes a matrix, and block t of it the positions t, t + blocks, ... If they are
// too few, a block takes TURNS, and keeps all windows but one in `stored`, by position. It stops
// after `sweeps` sweeps. The band may be the rest that an earlier launch left.
template <class T, int SHARING, bool TURNS>
__global__ void __launch_bounds__(THREADS, SHARING)
    chase(const T* band, int n, int width, int sweeps, int blocks,
          typename Window<T>::Stored* stored, Inbox<T> (*inboxes)[2], Chased<T> all) {
  auto& shared = static_shared<ChaseShared<T>>();
  const int positions = ceil_div(n - 1, BANDWIDTH), block = blockIdx.x % blocks;
  const int matrix = blockIdx.x / blocks;
  band += Offset(matrix) * n * width;
  if (threadIdx.x == 0) {
    const Offset kept = SweepBlock<T>::before_pass(n, ceil_div(sweeps, PASS_SWEEPS));
    shared.out = {all.d + Offset(matrix) * (sweeps + 1), all.e + Offset(matrix) * sweeps,
                  all.reflectors ? all.reflectors + matrix * kept : nullptr,
                  all.rest ? all.rest + Offset(matrix) * (n - sweeps) * 2 * BANDWIDTH : nullptr};
    if (block == 0) shared.out.d[0] = real(band[0]);
  }

  Window<T> window;
  const auto task = [&](int sweep, int position) -> ChaseTask<T> {
    return {shared, window, inboxes + (matrix * positions + position), n, sweep, position};
  };
  const int own_sweeps = min(sweeps, n - 1 - block * BANDWIDTH);
  if constexpr (!TURNS) {
    window.move_to(0), window.fill(band, n, width, block);
    for (int sweep = 0; sweep < own_sweeps; ++sweep) {
      if (sweep > 0) window.slide_to(sweep);
      task(sweep, block).run();
    }
    if (all.rest && own_sweeps == sweeps) task(sweeps - 1, block).store_rest();
  } else {
    // A task waits only for tasks of an earlier time 2 sweep + position, so this order cannot jam.
    T& carried = shared.carried[min(int(threadIdx.x), BANDWIDTH + 1)];
    for (int time = block, held = -1; time < 2 * own_sweeps + positions; ++time)
      for (int position = block; position <= time && position < positions; position += blocks) {
        const int sweep = (time - position) >> 1, index = matrix * positions + position;
        if ((time - position) & 1 || sweep >= sweeps || sweep + 1 + position * BANDWIDTH >= n)
          continue;
        if (index != held) {
          __syncthreads();
          if (held >= 0) window.store(stored[held], threadIdx.x < BANDWIDTH + 2 ? carried : T(0));
          if (sweep == 0)
            window.move_to(0), window.fill(band, n, width, position);
          else if (const T more = window.load(stored[index]); threadIdx.x < BANDWIDTH + 2)
            carried = more;
          held = index;
          __syncthreads();
        }
        task(sweep, position).run();
        if (all.rest && sweep == sweeps - 1) task(sweep, position).store_rest();
        window.slide_to(sweep + 1);
      }
  }
}
