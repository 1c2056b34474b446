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
#include "common/collectives.cuh"
#include "common/mailboxes.cuh"
#include "tridiag/householder.cuh"
#include "tridiag/two_stage/window.cuh"

constexpr int WARPS = THREADS / 32, INBOX_ENTRIES = 4 * (BANDWIDTH + 1);

// A lane's entries of a row or a column.
template <class T>
struct alignas(Products<T>) Pair {
  T low, high;

  static INLINE Pair of(const T* x) { return {x[lane_index()], x[lane_index() + 32]}; }
  INLINE void store(T* x) const { x[lane_index()] = low, x[lane_index() + 32] = high; }
};

// One for the even sweeps and one for the odd ones, since a sender can be a sweep ahead.
template <class T>
struct Inbox {
  using Box = Mailbox<T, Pair<T>>;
  Box column[32], row[32], beta;  // from above, and twice from below
};
static_assert(2 * sizeof(Inbox<float>) == INBOX_ENTRIES * sizeof(float));

template <class T>
struct SharedReflector {
  T v[BANDWIDTH];
  Reflector<T> h;

  // By one warp. Two blocks must agree on whether it is the identity, so the norm's bits are fixed.
  INLINE void make(Pair<T> x, RealOf<T> last_factor) {
    const int lane = lane_index();
    if (lane == 31) x.high = last_factor * x.high;
    const RealOf<T> own = add_square(x.high, lane > 0 ? add_square(x.low, RealOf<T>(0)) : 0);
    const Reflector<T> made(from_lane(x.low, 0), group_sum<32>(own));
    Pair<T>{lane > 0 ? made.scale * x.low : T(1), made.scale * x.high}.store(v);
    if (lane == 0) h = made;
  }
};

template <class T>
struct ChaseShared {
  SharedReflector<T> above, own;
  T first_column[BANDWIDTH], factors[BANDWIDTH], new_row[BANDWIDTH];
  T dv[BANDWIDTH], partial_vb[WARPS][BANDWIDTH];
  RealOf<T> beta_below;
};

template <class T>
struct Chased {
  RealOf<T>*d, *e;
  SweepBlock<T>* reflectors;  // may be null
  T* rest;                    // zeros, for the band that is left, 2 BANDWIDTH wide; may be null
};

template <class T>
struct ChaseTask {
  using Real = RealOf<T>;
  using Box = typename Inbox<T>::Box;
  enum Role { HEARS_ABOVE, REFLECTS, HEARS_BELOW, RECORDS };  // of the first four warps

  ChaseShared<T>& shared;
  Window<T>& w;
  Inbox<T> (*const inboxes)[2];  // this position's, between those of its neighbours
  const Chased<T>& out;
  const int n, sweep, position;
  T row_v[OWN], column_v[OWN];

  INLINE bool next_has_rows(int in_sweep) const {
    return in_sweep + 1 + (position + 1) * BANDWIDTH < n;
  }
  INLINE bool gets_row() const { return sweep > 0 && next_has_rows(sweep - 1); }
  INLINE Inbox<T>& inbox(int neighbour) const { return inboxes[neighbour][sweep & 1]; }
  INLINE Inbox<T>& last_inbox() const { return inboxes[0][~sweep & 1]; }
  INLINE unsigned round() const { return unsigned(sweep) / 2; }
  INLINE unsigned last_round() const { return unsigned(sweep - 1) / 2; }

  // Position 0 has column s alone, as B's last. The reflector it is given swaps that to the front.
  INLINE void receive_reflector() {
    const int lane = lane_index();
    if (position > 0) return shared.above.make(inbox(0).column[lane].await(round()), w.beta);
    Pair<T>{Real(lane == 0), -Real(lane == 31)}.store(shared.above.v);
    if (lane == 0) shared.above.h.tau = 1;
  }

  // Leaves B's new first column in shared memory, and the factors for the others.
  INLINE void multiply_from_right() {
    T dots[OWN] = {};
#pragma unroll
    for (int c = 0; c < OWN; ++c) {
      column_v[c] = shared.above.v[w.column(c)];
#pragma unroll
      for (int r = 0; r < OWN; ++r) dots[r] = fma(w.b[r][c], column_v[c], dots[r]);
    }
    const T tau = shared.above.h.tau;
    group_sums<SIDE, OWN>(dots, [&](int r, T dot) { shared.factors[w.row(r)] = -tau * dot; });
  }

  INLINE void make_reflector(Mail<Box, 1>& from_below) {
    const Pair<T> old = Pair<T>::of(shared.first_column), change = Pair<T>::of(shared.factors);
    const Pair<T> x = {old.low + change.low, old.high + change.high};
    if (next_has_rows(sweep)) inbox(1).column[lane_index()].post(x, round());
    Real below = sweep == 0;
    if (gets_row()) {
      while (!from_below.is_from(last_round())) keep_waiting(), look_for_beta(from_below);
      below = real(from_below.payload(0).low);
    }
    shared.own.make(x, below);
    if (lane_index() > 0) return;
    shared.beta_below = below;
    if (position > 0) inbox(-1).beta.post({shared.own.h.beta, 0}, round());
  }

  INLINE void look_for_beta(Mail<Box, 1>& mail) const {
    mail.collect([&](int) { return &last_inbox().beta; });
  }

  INLINE void receive_row() {
    (gets_row() ? last_inbox().row[lane_index()].await(last_round()) : Pair<T>{0, 0})
        .store(shared.new_row);
  }

  INLINE void update_from_right() {
#pragma unroll
    for (int r = 0; r < OWN; ++r) {
      const T factor = shared.factors[w.row(r)];
#pragma unroll
      for (int c = 0; c < OWN; ++c) w.b[r][c] = fma(factor, conj(column_v[c]), w.b[r][c]);
    }
  }

  // Leaves D v and parts of v^H B in shared memory.
  INLINE void multiply_by_own() {
    T dv[OWN] = {}, vb[OWN] = {};
#pragma unroll
    for (int m = 0; m < OWN; ++m)
      row_v[m] = shared.own.v[w.row(m)], column_v[m] = shared.own.v[w.column(m)];
#pragma unroll
    for (int i = 0; i < OWN; ++i)
#pragma unroll
      for (int m = 0; m < OWN; ++m)
        dv[m] = fma(w.d[m][i], column_v[i], dv[m]), vb[m] = fma(conj(row_v[i]), w.b[i][m], vb[m]);
    group_sums<SIDE, OWN>(dv, [&](int r, T sum) { shared.dv[w.row(r)] = sum; });
    const bool upper = lane_index() >= SIDE;
#pragma unroll
    for (int c = 0; c < OWN / 2; ++c) {
      const T kept = upper ? vb[c + OWN / 2] : vb[c], sent = upper ? vb[c] : vb[c + OWN / 2];
      shared.partial_vb[warp_index()][w.column(c + upper * OWN / 2)] =
          kept + from_partner(sent, SIDE);
    }
  }

  INLINE void update_by_own() {
    const Reflector<T> h = shared.own.h;
    const Pair<T> v = Pair<T>::of(shared.own.v), dv = Pair<T>::of(shared.dv);
    const Real vdv = group_sum<32>(inner(v.low, dv.low) + inner(v.high, dv.high));
#pragma unroll
    for (int c = 0; c < OWN; ++c) {
      const T factor = -conj(h.tau) * sum_of<WARPS>(shared.partial_vb[0] + w.column(c), BANDWIDTH);
#pragma unroll
      for (int r = 0; r < OWN; ++r) w.b[r][c] = fma(row_v[r], factor, w.b[r][c]);
    }
    Update<T> of_row[OWN];
#pragma unroll
    for (int r = 0; r < OWN; ++r) of_row[r] = h.update(row_v[r], shared.dv[w.row(r)], vdv);
#pragma unroll
    for (int c = 0; c < OWN; ++c) {
      const Update<T> of_column = h.update(column_v[c], shared.dv[w.column(c)], vdv);
#pragma unroll
      for (int r = 0; r < OWN; ++r) w.d[r][c] = of_row[r].applied(w.d[r][c], of_column);
    }
    w.beta = h.beta;
  }

  // The first row leaves the window: upwards, or as entries of the result.
  INLINE void pass_first_row() {
    const int first = w.column(0);
    const Real diagonal = real(w.d[0][0]);
    if (position == 0) {
      if (first == 0) out.e[sweep] = w.beta, out.d[sweep + 1] = diagonal;
      return;
    }
    inbox(-1).row[first].post({first == 0 ? T(diagonal) : w.b[0][0], w.b[0][2]}, round());
    inbox(-1).row[first + SIDE].post({w.b[0][1], w.b[0][3]}, round());
  }

  INLINE void record_reflector() const {
    SweepBlock<T>& block = out.reflectors[SweepBlock<T>::index(n, sweep, position)];
    const int k = sweep % block.SWEEPS;
    Pair<T>::of(shared.own.v).store(block.v[k] + k);
    if (lane_index() == 0) block.t[k][k] = shared.own.h.tau;
  }

  // Rows are counted from the first of position 0. Of B's first column, only beta is left.
  INLINE void store_rest() {
    w.for_each([&](T entry, int, int r, int c) {
      const int i = position * BANDWIDTH + r, j = (position - 1) * BANDWIDTH + c;
      if (c == 0) entry = r == 0 ? w.beta : 0;
      if (0 <= j && j <= i && sweep + 1 + i < n)
        out.rest[Offset(j) * 2 * BANDWIDTH + i - j] = i == j ? T(real(entry)) : entry;
    });
  }

  INLINE void run(bool leaves_rest) {
    const int role = warp_index();
    Mail<Box, 1> beta_mail;
    if (w.column(0) == 0)
#pragma unroll
      for (int r = 0; r < OWN; ++r) shared.first_column[w.row(r)] = w.b[r][0];
    if (role == HEARS_ABOVE) receive_reflector();
    __syncthreads();
    if (role == REFLECTS) look_for_beta(beta_mail);
    multiply_from_right();
    __syncthreads();
    if (role == REFLECTS) make_reflector(beta_mail);
    if (role == HEARS_BELOW) receive_row();
    update_from_right();
    __syncthreads();
    if (sweep > 0) w.take_new_row(shared.beta_below, shared.new_row);
    multiply_by_own();
    __syncthreads();
    update_by_own();
    if (w.row(0) == 0) pass_first_row();
    if (role == RECORDS && out.reflectors) record_reflector();
    if (leaves_rest) store_rest();
    w.slide();
  }
};

// A team of `blocks` takes a matrix, and block t of it the positions t, t + blocks, ... A block
// with several keeps all windows but one in `stored`, by position. It stops after `sweeps` sweeps.
// The band may be the rest that an earlier launch left.
template <class T, int SHARING>
__global__ void __launch_bounds__(THREADS, SHARING)
    chase(const T* band, int n, int width, int sweeps, int blocks,
          typename Window<T>::Stored* stored, Inbox<T> (*inboxes)[2], Chased<T> all) {
  struct Shared : ChaseShared<T> {
    Chased<T> out;
  };
  auto& shared = static_shared<Shared>();
  const int positions = ceil_div(n - 1, BANDWIDTH), block = blockIdx.x % blocks;
  const int matrix = blockIdx.x / blocks;
  band += Offset(matrix) * n * width;
  if (threadIdx.x == 0) {
    const Offset kept = SweepBlock<T>::before_pass(n, ceil_div(sweeps, BANDWIDTH));
    shared.out = {all.d + Offset(matrix) * (sweeps + 1), all.e + Offset(matrix) * sweeps,
                  all.reflectors ? all.reflectors + matrix * kept : nullptr,
                  all.rest ? all.rest + Offset(matrix) * (n - sweeps) * 2 * BANDWIDTH : nullptr};
    if (block == 0) shared.out.d[0] = real(band[0]);
  }

  // A task waits only for tasks of an earlier time 2 sweep + position, so this order cannot jam.
  Window<T> window;
  const int end = 2 * min(sweeps, n - 1 - block * BANDWIDTH) + positions;
  for (int time = block, held = -1; time < end; time += 1 + (blocks == positions))
    for (int position = block; position <= time && position < positions; position += blocks) {
      const int sweep = (time - position) >> 1, index = matrix * positions + position;
      if ((time - position) & 1 || sweep >= sweeps || sweep + 1 + position * BANDWIDTH >= n)
        continue;
      window.sweep = sweep;
      if (index != held) {
        if (held >= 0) window.store(stored[held]);
        sweep == 0 ? window.fill(band, n, width, position) : window.load(stored[index]);
        held = index;
      }
      ChaseTask<T>{shared, window, inboxes + index, shared.out, n, sweep, position}.run(
          all.rest && sweep == sweeps - 1);
    }
}
