// Band to tridiagonal by bulge chasing, with all sweeps pipelined in one launch (LAPACK: sb2st).
//
// Sweep s makes column s tridiagonal, and chases the bulge down the band. Its *position* j is the
// BANDWIDTH rows from s + 1 + j BANDWIDTH on. A block of threads holds those as a *window* [B | D],
// where D is the diagonal block and B the block left of it. It applies the reflector of position
// j - 1 to B from the right, makes its own reflector from B's first column, and applies that to B
// from the left and to both sides of D. The window's first row then goes up to position j - 1.
//
// The last entry of B's first column has as a factor the beta (the entry that a reflector leaves)
// that position j + 1 found in the sweep before. Position j sends the column down without waiting
// for that beta. Position j + 1 multiplies it in, and makes the same reflector for itself. So a
// message down and the answer up may take the time of two sweeps, in place of one.
//
// One sweep at one position is a *task*. It has four steps, with a barrier before each. Below, x is
// the column from which position j - 1 makes its reflector, and a name in capitals is one warp that
// the step would otherwise leave idle:
//
//       B's warps                    D's warps
//   1   B x                          UPPER_REFLECTOR: makes the reflector of x
//   2                                OWN_REFLECTOR: sends B's first column down, makes v
//                                    ROW_RECEIVER: gets the row from below
//   3   B H (the H of x), v^H B      v^H D
//   4   H^H B, sends the row up      H^H D H, both with the H of v
#include "tridiag/two_stage/chase.cuh"

template <class T>
struct Chased {
  RealOf<T>*d, *e;
  SweepBlock<T>* reflectors;  // may be null
  T* rest;                    // zeros, for the band that is left, 2 BANDWIDTH wide; may be null
};

template <class T>
struct ChaseShared : WindowShared<T> {
  T new_row[BANDWIDTH], vd[BANDWIDTH];  // the row from below, and v^H D
  RealOf<T> vdv[SQUARE_WARPS];
  Chased<T> out;
};

template <class T>
struct ChaseTask : Task<T> {
  using Real = RealOf<T>;
  using Box = typename Inbox<T>::Box;
  using Base = Task<T>;
  using Base::inbox, Base::last_inbox, Base::round, Base::last_round, Base::gets_row;
  using Base::w, Base::n, Base::sweep, Base::position, Base::row_v;
  enum Role {
    COLUMN_RECEIVER,
    RECORDER,
    UPPER_REFLECTOR = SQUARE_WARPS,
    OWN_REFLECTOR,
    ROW_RECEIVER
  };  // of warps

  ChaseShared<T>& shared;

  INLINE void make_reflector() {
    Mail<Box, 1> from_below;
    this->look_for_beta(from_below, 0);
    const Pair<T> x = this->new_column(shared.b, shared.above.h);
    this->send_column(x);
    shared.b.own.make(x, [&] { return this->await_beta(shared.b, from_below, 0); });
  }

  // Of the row that has left the window below, the diagonal entry comes first.
  INLINE void receive_row() {
    const Pair<T> row =
        gets_row() ? Inbox<T>::await(last_inbox().row, last_round()) : Pair<T>{0, 0};
    shared.new_row[(lane_index() - 1) & LAST] = row.low,
                                        shared.new_row[lane_index() + 31] = row.high;
  }

  INLINE void take_new_row() {
    w.for_last_column([&](T& entry, int r) { entry = conj(w.of_row(shared.new_row, r)); });
    w.for_last_row([&](T& entry, int c) { entry = w.of_column(shared.new_row, c); });
  }

  // Leaves v^H D in shared memory, and parts of v^H D v.
  INLINE void multiply_d() {
    T dots[COLUMNS];
    this->dots_with_columns(shared.b.own, dots);
    Real vdv = 0;
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) vdv += inner(conj(dots[c]), w.of_column(shared.b.own.v, c));
    vdv = group_sum<32>(vdv);
    w.sum_columns(dots, shared.vd);
    if (lane_index() == 0) shared.vdv[w.warp - SQUARE_WARPS] = vdv;
  }

  // B's first row goes upwards. In place of the beta, which has gone ahead, goes D's corner.
  INLINE void pass_row() {
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      if (c > 0 || w.left != 0) w.of_column(inbox(-1).row, c).post({w.a[0][c]}, round());
  }

  INLINE void update_d() {
    const Reflector<T> h = shared.b.own.h;
    const Real vdv = sum_of<SQUARE_WARPS>(shared.vdv);
    const T* vd = shared.vd;
    Update<T> of_column[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      of_column[c] = h.update(w.of_column(shared.b.own.v, c), conj(w.of_column(vd, c)), vdv);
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
    shared.out.e[sweep] = shared.b.own.h.beta, shared.out.d[sweep + 1] = corner;
  }

  INLINE void pass_beta() {
    const T beta = shared.b.own.h.beta;
    if (position > 0) inbox(-1).beta->post({beta}, round());
    shared.carried[BANDWIDTH] = 1, shared.carried[BANDWIDTH + 1] = beta;
  }

  // Rows are counted from the first of position 0. Of B's first column, only beta is left.
  INLINE void store_rest() {
    w.for_each([&](T entry, int, int r, int c) {
      const int i = position * BANDWIDTH + r, j = (position - 1) * BANDWIDTH + c;
      if (c == 0) entry = r == 0 ? shared.b.own.h.beta : 0;
      if (0 <= j && j <= i && sweep + 1 + i < n)
        shared.out.rest[Offset(j) * 2 * BANDWIDTH + i - j] = i == j ? T(real(entry)) : entry;
    });
  }

  INLINE void run() {
    const int role = w.warp;
    w.move_to(sweep);
    if (role == COLUMN_RECEIVER) this->receive_column(shared);
    __syncthreads();
    if (!w.holds_d()) this->multiply_b(shared);
    if (role == UPPER_REFLECTOR) this->remake_reflector(shared);
    __syncthreads();
    if (role == OWN_REFLECTOR) make_reflector();
    if (role == ROW_RECEIVER) receive_row();
    __syncthreads();
    if (w.holds_d()) {
      if (threadIdx.x == THREADS - 1) pass_beta();
      if (sweep > 0) take_new_row();
      multiply_d();
    } else {
      this->update_from_right(shared.b, shared.above);
      this->scale_last_row(shared.b);
      this->multiply_from_left(shared.b);
    }
    __syncthreads();
    w.holds_d() ? update_d() : this->update_from_left(shared.b, [&] {
      if (position > 0) pass_row();
    });
    if (role == RECORDER) this->record(shared.b.own, shared.out.reflectors);
  }
};

// Takes only the first `sweeps` sweeps. `band` may be the `rest` that an earlier launch left.
template <class T, int SHARING, bool TURNS>
__global__ void __launch_bounds__(THREADS, SHARING)
    chase(const T* band, int n, int width, int sweeps, Team<T> team, Chased<T> all) {
  auto& shared = static_shared<ChaseShared<T>>();
  const int matrix = team.matrix();
  band += Offset(matrix) * n * width;
  if (threadIdx.x == 0) {
    const Offset kept = SweepBlock<T>::before_pass(n, ceil_div(sweeps, PASS_SWEEPS));
    shared.out = {all.d + Offset(matrix) * (sweeps + 1), all.e + Offset(matrix) * sweeps,
                  all.reflectors ? all.reflectors + matrix * kept : nullptr,
                  all.rest ? all.rest + Offset(matrix) * (n - sweeps) * 2 * BANDWIDTH : nullptr};
    if (team.block() == 0) shared.out.d[0] = real(band[0]);
  }
  team.template run<TURNS>(
      n, sweeps, shared, [&](Window<T>& w, int position) { w.fill(band, n, width, position); },
      [&](Task<T> task) { ChaseTask<T>{task, shared}.run(); },
      [&](Task<T> last) {
        if (all.rest) ChaseTask<T>{last, shared}.store_rest();
      });
}
