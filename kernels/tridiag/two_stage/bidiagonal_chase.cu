// An upper band to bidiagonal form by bulge chasing, with all sweeps pipelined in one launch
// (LAPACK: gbbrd).
//
// As in `chase.cu`, each position along the band holds a window [B | D]. D is the diagonal block of
// A, and B is the conjugate transpose of the block above D. Both fill in as bulges. B takes the
// reflector made by the D above it, and makes a right reflector, for P. D takes that one, and makes
// a left reflector, for Q. The first row of each bulge then leaves it, and in the next sweep is the
// last column of the bulge before it.
//
// D's last column therefore comes from the position below, and the column that D sends down depends
// on it. That round trip sets the time of a sweep, so D is multiplied without its last column, and
// only one warp waits for that column.
//
// One sweep at one position is a *task*. It has five steps, with a barrier before each. Below, x is
// the column from which a reflector H = I - tau v v^H is made, and a name in capitals is one warp:
//
//       B's warps                          D's warps
//   1   B x, for the x from above          UPPER_REFLECTOR: makes the H of that x
//   2   B_REFLECTOR: B's first column x
//   3   B H; B_REFLECTOR: makes B's v      D x; D_REFLECTOR: gets the row from below
//   4   H^H B, sends B's first row up      D_REFLECTOR: sends D's first column down, makes D's v
//   5   store both v, await the next x     H^H D H, with B's H on the right and D's on the left
#include "tridiag/two_stage/chase.cuh"

template <class T>
struct BidiagonalChased {
  RealOf<T>*d, *e;
  SweepBlock<T>*q, *p;  // may be null
};

template <class T>
struct BidiagonalShared : WindowShared<T> {
  BulgeShared<T> d;
  T x_of_b[BANDWIDTH], last_of_d[BANDWIDTH];  // B's first column with a zero in front, and D's last
  BidiagonalChased<T> out;
};

template <class T>
struct BidiagonalTask : Task<T> {
  using Real = RealOf<T>;
  using Box = typename Inbox<T>::Box;
  using Base = Task<T>;
  using Base::inbox, Base::last_inbox, Base::round, Base::last_round, Base::gets_row;
  using Base::w, Base::sweep, Base::position;
  enum Role {
    COLUMN_RECEIVER,
    B_REFLECTOR,
    P_RECORDER,
    Q_RECORDER,
    UPPER_REFLECTOR = SQUARE_WARPS,
    D_REFLECTOR
  };  // of warps
  enum Beta { OF_B, OF_D };

  BidiagonalShared<T>& shared;

  // Two positions make D's reflector, and must start from the same bits.
  static INLINE T as_sent(T x) { return Box::rounded({x}).entry[0]; }

  INLINE Pair<T> first_column_of_b() {
    const Pair<T> x = this->new_column(shared.b, shared.above.h);
    Pair<T>{lane_index() > 0 ? x.low : T(0), x.high}.store(shared.x_of_b);
    return x;
  }

  // The update stands between the norm's shuffles and their use, where it costs no time.
  INLINE void make_reflector_of_b(Pair<T> x) {
    Mail<Box, 1> from_below;
    this->look_for_beta(from_below, OF_B);
    const Real beta = shared.b.own.make(x, [&] {
      this->update_from_right(shared.b, shared.above);
      return this->await_beta(shared.b, from_below, OF_B);
    });
    if (lane_index() == 0) pass_beta(beta, OF_B, shared.out.e + sweep);
  }

  INLINE void multiply_d() {
    if (sweep > 0) w.for_last_column([](T& entry, int) { entry = 0; });
    this->multiply_from_right(shared.d, shared.x_of_b);
  }

  INLINE void make_reflector_of_d(Pair<T> last_column) {
    const T last_v = shared.b.own.v[LAST];
    const Pair<T> missing = {last_column.low * last_v, last_column.high * last_v};
    const Pair<T> x = this->new_column(shared.d, shared.b.own.h, &missing);
    this->send_column(x);
    Mail<Box, 1> from_below;
    this->look_for_beta(from_below, OF_D);
    last_column.store(shared.last_of_d);
    const Real beta = shared.d.own.make({as_sent(x.low), as_sent(x.high)}, [&] {
      return this->await_beta(shared.d, from_below, OF_D);
    });
    if (lane_index() > 0) return;
    pass_beta(beta, OF_D, shared.out.d + sweep + 1);
    shared.carried[BANDWIDTH + 1] = as_sent(beta);
  }

  INLINE void pass_beta(Real beta, Beta which, Real* result) const {
    if (position > 0) return inbox(-1).beta[which].post({T(beta)}, round());
    *result = beta;
  }

  // H^H of a bulge. Its first row goes to put(i, entry) as the column that it is to be: one place
  // further up, with a 1 at the end in place of the beta.
  template <class Put>
  INLINE void reflect_from_left(BulgeShared<T>& bulge, Put put) {
    this->scale_last_row(bulge);
    this->multiply_from_left(bulge);
    __syncwarp();
    this->update_from_left(bulge, [&] {
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c)
        put((w.column(c) - 1) & LAST, c == 0 && w.left == 0 ? T(1) : conj(w.a[0][c]));
    });
  }

  INLINE void run() {
    const int role = w.warp;
    Pair<T> column = {0, 0};  // that a reflector's warp keeps from one step to the next
    w.move_to(sweep);
    if (role == COLUMN_RECEIVER) this->receive_column(shared);
    __syncthreads();
    if (!w.holds_d()) this->multiply_b(shared);
    if (role == UPPER_REFLECTOR) this->remake_reflector(shared);
    __syncthreads();
    if (role == B_REFLECTOR) column = first_column_of_b();
    __syncthreads();
    if (w.holds_d()) {
      multiply_d();
      if (role == D_REFLECTOR && gets_row())
        column = Inbox<T>::await(last_inbox().row, last_round());
    } else {
      role == B_REFLECTOR ? make_reflector_of_b(column)
                          : this->update_from_right(shared.b, shared.above);
    }
    __syncthreads();
    if (role == D_REFLECTOR) make_reflector_of_d(column);
    if (!w.holds_d())
      reflect_from_left(shared.b, [&](int i, T entry) {
        if (position > 0) inbox(-1).row[i].post({entry}, round());
      });
    __syncthreads();
    if (w.holds_d()) {
      this->set_last_column(shared.last_of_d);
      this->update_from_right(shared.d, shared.b.own);
      reflect_from_left(shared.d, [&](int i, T entry) { shared.carried[i + 1] = entry; });
    }
    if (role == P_RECORDER) this->record(shared.b.own, shared.out.p);
    if (role == Q_RECORDER) this->record(shared.d.own, shared.out.q);
  }
};

template <class T, int SHARING, bool TURNS>
__global__ void __launch_bounds__(THREADS, SHARING)
    chase_bidiagonal(const T* band, int n, int width, int sweeps, Team<T> team,
                     BidiagonalChased<T> all) {
  auto& shared = static_shared<BidiagonalShared<T>>();
  const Offset matrix = team.matrix();
  band += matrix * n * width;
  if (threadIdx.x == 0) {
    const Offset kept = matrix * SweepBlock<T>::before_pass(n, ceil_div(sweeps, PASS_SWEEPS));
    shared.out = {all.d + matrix * n, all.e + matrix * sweeps, all.q ? all.q + kept : nullptr,
                  all.p ? all.p + kept : nullptr};
    if (team.block() == 0) shared.out.d[0] = real(band[0]);
  }
  // The window of the Hermitian matrix with this band has the conjugates, and D's mirror image.
  const auto fill = [&](Window<T>& w, int position) {
    w.fill(band, n, width, position);
    w.for_each([](T& entry, int, int r, int c) {
      const int diagonal = BANDWIDTH + r;
      entry = c == diagonal ? entry : c < BANDWIDTH || c > diagonal ? conj(entry) : T(0);
    });
  };
  team.template run<TURNS>(
      n, sweeps, shared, fill, [&](Task<T> task) { BidiagonalTask<T>{task, shared}.run(); },
      [](Task<T>) {});
}
