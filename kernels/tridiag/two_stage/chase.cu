// Band to tridiagonal by bulge chasing, with all sweeps pipelined in one launch (LAPACK: sb2st).
//
// In sweep s, position j owns the BANDWIDTH rows from s + 1 + j BANDWIDTH on, as a window [B | D]:
// D is the diagonal block and B the block left of it. It applies the last position's reflector to B
// from the right, makes its own from B's first column, and applies that to B and to both sides of
// D. Then the window moves one row down. So only two things travel: the reflector to the next
// position, and the window's first row to the previous one. The windows stay with their blocks.
#include "common/collectives.cuh"
#include "common/mailboxes.cuh"
#include "tridiag/householder.cuh"
#include "tridiag/two_stage/band.cuh"

// Threads form a SIDE x SIDE grid. Each holds OWN x OWN entries of B and of D, SIDE apart.
constexpr int SIDE = 16, THREADS = SIDE * SIDE, WARPS = THREADS / 32, OWN = BANDWIDTH / SIDE;
constexpr int LAST = BANDWIDTH - 1;

template <class T>
struct alignas(Products<T>) ReflectorEntry {
  T v, tau;
};

template <class T>
struct alignas(Products<T>) RowEntry {
  T b, d;
};

template <class T>
struct Inbox {
  Mailbox<T, ReflectorEntry<T>> from_above[BANDWIDTH];
  Mailbox<T, RowEntry<T>> from_below[BANDWIDTH];
};

template <class T>
struct Window {
  T entries[BANDWIDTH][2 * BANDWIDTH];
};

template <class T>
struct ChaseShared {
  ReflectorEntry<T> above[BANDWIDTH];
  RowEntry<T> below[BANDWIDTH];
  T x[BANDWIDTH], dv[BANDWIDTH], partial_vb[WARPS][BANDWIDTH];
};

// Their sizes, in entries.
constexpr int INBOX_ENTRIES = 4 * BANDWIDTH, WINDOW_ENTRIES = 2 * BANDWIDTH * BANDWIDTH;
constexpr int SHARED_ENTRIES = (6 + WARPS) * BANDWIDTH;
static_assert(sizeof(Inbox<float>) == INBOX_ENTRIES * sizeof(float));
static_assert(sizeof(Window<float>) == WINDOW_ENTRIES * sizeof(float));
static_assert(sizeof(ChaseShared<float>) == SHARED_ENTRIES * sizeof(float));

template <class T>
struct Chased {
  RealOf<T>*d, *e;
  SweepBlock<T>* reflectors;  // may be null
  T* rest;                    // zeros, for the band that is left, 2 BANDWIDTH wide; may be null
};

template <class T>
struct ChaseTask {
  using Real = RealOf<T>;

  ChaseShared<T>& shared;
  Window<T>& window;
  Inbox<T>* const inbox;  // this position's, between those of its neighbours
  const Chased<T> out;
  const int n, sweep, position;
  const bool leaves_rest;
  T b[OWN][OWN], d[OWN][OWN], row_v[OWN], column_v[OWN];

  static INLINE int row(int r) { return r * SIDE + threadIdx.x / SIDE; }
  static INLINE int column(int c) { return c * SIDE + threadIdx.x % SIDE; }
  INLINE bool next_has_rows(int in_sweep) const {
    return in_sweep + 1 + (position + 1) * BANDWIDTH < n;
  }

  // Position 0 has column s alone, as B's last. The reflector it is given swaps that to the front.
  INLINE void receive() {
    const int i = threadIdx.x % BANDWIDTH;
    if (threadIdx.x / BANDWIDTH == 0)
      shared.above[i] = position > 0 ? inbox->from_above[i].await(sweep)
                                     : ReflectorEntry<T>{Real((i == 0) - (i == LAST)), 1};
    if (threadIdx.x / BANDWIDTH == 1 && sweep > 0)
      shared.below[i] =
          next_has_rows(sweep - 1) ? inbox->from_below[i].await(sweep - 1) : RowEntry<T>{0, 0};
    __syncthreads();
  }

  INLINE void load() {
#pragma unroll
    for (int r = 0; r < OWN; ++r)
#pragma unroll
      for (int c = 0; c < OWN; ++c)
        b[r][c] = window.entries[row(r)][column(c)],
        d[r][c] = window.entries[row(r)][BANDWIDTH + column(c)];
  }

  // The row from below is the window's new last row, and by symmetry its last column.
  INLINE void take_new_row() {
    const auto in_d = [&](int i) {
      return i < LAST ? shared.below[i + 1].b : T(real(shared.below[0].d));
    };
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      if (column(OWN - 1) == LAST) d[m][OWN - 1] = conj(in_d(row(m)));
      if (row(OWN - 1) != LAST) continue;
      b[OWN - 1][m] = column(m) == LAST ? shared.below[0].b : T(0);
      d[OWN - 1][m] = in_d(column(m));
    }
  }

  INLINE void apply_from_right() {
#pragma unroll
    for (int c = 0; c < OWN; ++c) column_v[c] = shared.above[column(c)].v;
#pragma unroll
    for (int r = 0; r < OWN; ++r) {
      const T factor = -shared.above[0].tau * times_v(b[r]);
#pragma unroll
      for (int c = 0; c < OWN; ++c) b[r][c] = fma(factor, conj(column_v[c]), b[r][c]);
    }
#pragma unroll
    for (int r = 0; r < OWN; ++r)
      if (column(0) == 0) shared.x[row(r)] = b[r][0];
    __syncthreads();
  }

  // A whole row times the reflector in column_v.
  INLINE T times_v(const T (&entries)[OWN]) const {
    T sum = 0;
#pragma unroll
    for (int c = 0; c < OWN; ++c) sum = fma(entries[c], column_v[c], sum);
    return group_sum<SIDE>(sum);
  }

  INLINE Reflector<T> make_reflector() {
    Real xx = 0;
#pragma unroll
    for (int c = 0; c < OWN; ++c)
      xx += column(c) > 0 ? inner(shared.x[column(c)], shared.x[column(c)]) : 0;
    const Reflector<T> h(shared.x[0], group_sum<SIDE>(xx));
    const auto v = [&](int i) { return i > 0 ? h.scale * shared.x[i] : T(1); };
    const int i = threadIdx.x % BANDWIDTH;
    if (threadIdx.x / BANDWIDTH == 0 && next_has_rows(sweep))
      inbox[1].from_above[i].post({v(i), h.tau}, sweep);
    if (threadIdx.x / BANDWIDTH == 1 && out.reflectors) {
      SweepBlock<T>& block = out.reflectors[SweepBlock<T>::index(n, sweep, position)];
      const int k = sweep % block.SWEEPS;
      block.v[k][k + i] = v(i);
      if (i == 0) block.t[k][k] = h.tau;
    }
#pragma unroll
    for (int m = 0; m < OWN; ++m) row_v[m] = v(row(m)), column_v[m] = v(column(m));
    return h;
  }

  // Leaves D v and parts of v^H B in shared memory.
  INLINE void multiply() {
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      T vb = 0;
#pragma unroll
      for (int r = 0; r < OWN; ++r) vb = fma(conj(row_v[r]), b[r][m], vb);
      vb = vb + from_partner(vb, SIDE);
      const T dv = times_v(d[m]);
      if (lane_index() < SIDE) shared.partial_vb[warp_index()][column(m)] = vb;
      if (column(0) == 0) shared.dv[row(m)] = dv;
    }
    __syncthreads();
  }

  INLINE void apply_own(Reflector<T> h) {
    Real vdv = 0;
#pragma unroll
    for (int c = 0; c < OWN; ++c) vdv += inner(column_v[c], shared.dv[column(c)]);
    vdv = group_sum<SIDE>(vdv);
    Update<T> of_row[OWN];
#pragma unroll
    for (int r = 0; r < OWN; ++r) of_row[r] = h.update(row_v[r], shared.dv[row(r)], vdv);
#pragma unroll
    for (int c = 0; c < OWN; ++c) {
      const T factor = -conj(h.tau) * sum_of<WARPS>(shared.partial_vb[0] + column(c), BANDWIDTH);
      const Update<T> of_column = h.update(column_v[c], shared.dv[column(c)], vdv);
#pragma unroll
      for (int r = 0; r < OWN; ++r)
        b[r][c] = fma(row_v[r], factor, b[r][c]), d[r][c] = of_row[r].applied(d[r][c], of_column);
    }
  }

  // The first row leaves the window: upwards, or as entries of the result.
  INLINE void pass_first_row(Real beta) {
    if (row(0) != 0) return;
    if (position == 0) {
      if (column(0) == 0) out.e[sweep] = beta, out.d[sweep + 1] = real(d[0][0]);
      return;
    }
#pragma unroll
    for (int c = 0; c < OWN; ++c)
      inbox[-1].from_below[column(c)].post({column(c) == 0 ? T(beta) : b[0][c], d[0][c]}, sweep);
  }

  // Rows are counted from the first of position 0. Of B's first column, only beta is left.
  INLINE void store_rest(Real beta) {
    const auto store = [&](int i, int j, T entry) {
      if (0 <= j && j <= i && sweep + 1 + i < n)
        out.rest[Offset(j) * 2 * BANDWIDTH + i - j] = i == j ? T(real(entry)) : entry;
    };
    const int top = position * BANDWIDTH;
#pragma unroll
    for (int r = 0; r < OWN; ++r)
#pragma unroll
      for (int c = 0; c < OWN; ++c) {
        const T in_b = column(c) > 0 ? b[r][c] : T(row(r) == 0 ? beta : 0);
        store(top + row(r), top - BANDWIDTH + column(c), in_b);
        store(top + row(r), top + column(c), d[r][c]);
      }
  }

  INLINE void store_moved() {
#pragma unroll
    for (int r = 0; r < OWN; ++r) {
      if (row(r) == 0) continue;
#pragma unroll
      for (int c = 0; c < OWN; ++c) {
        if (column(c) > 0) window.entries[row(r) - 1][column(c) - 1] = b[r][c];
        window.entries[row(r) - 1][LAST + column(c)] = d[r][c];
      }
    }
    __syncthreads();
  }

  INLINE void run() {
    load();
    receive();
    if (sweep > 0) take_new_row();
    apply_from_right();
    const Reflector<T> h = make_reflector();
    multiply();
    apply_own(h);
    pass_first_row(h.beta);
    if (leaves_rest) store_rest(h.beta);
    store_moved();
  }
};

template <class T>
INLINE void fill_window(Window<T>& window, const T* band, int n, int width, int position) {
  for (int index = threadIdx.x; index < 2 * BANDWIDTH * BANDWIDTH; index += THREADS) {
    const int r = index / (2 * BANDWIDTH), c = index % (2 * BANDWIDTH);
    const int i = 1 + position * BANDWIDTH + r, j = 1 + (position - 1) * BANDWIDTH + c;
    const int low = min(i, j), high = max(i, j);
    const T entry =
        low >= 0 && high < n && high - low < width ? band[Offset(low) * width + high - low] : T(0);
    window.entries[r][c] = i < j ? conj(entry) : entry;
  }
}

// A team of `blocks` takes a matrix, and block t of it the positions t, t + blocks, ... The first
// `on_chip` windows of a block are in shared memory; the others are in `spilled`, by position.
// It stops after `sweeps` sweeps. The band may be the rest that an earlier launch left.
template <class T>
__global__ void __launch_bounds__(THREADS, 1)
    chase(const T* band, int n, int width, int sweeps, int blocks, int on_chip, Window<T>* spilled,
          Inbox<T>* inboxes, Chased<T> out) {
  auto& shared = *reinterpret_cast<ChaseShared<T>*>(
      dynamic_shared<char>(sizeof(ChaseShared<T>) + on_chip * sizeof(Window<T>)));
  const int positions = ceil_div(n - 1, BANDWIDTH), block = blockIdx.x % blocks;
  const Offset matrix = blockIdx.x / blocks;
  band += matrix * n * width, inboxes += matrix * positions;
  out.d += matrix * (sweeps + 1), out.e += matrix * sweeps;
  if (out.reflectors)
    out.reflectors += matrix * SweepBlock<T>::before_pass(n, ceil_div(sweeps, BANDWIDTH));
  if (out.rest) out.rest += matrix * (n - sweeps) * 2 * BANDWIDTH;
  const auto window = [&](int m, int position) -> Window<T>& {
    return m < on_chip ? reinterpret_cast<Window<T>*>(&shared + 1)[m]
                       : spilled[matrix * positions + position];
  };

  if (block == 0 && threadIdx.x == 0) out.d[0] = real(band[0]);
  for (int m = 0, position = block; position < positions; ++m, position += blocks)
    fill_window(window(m, position), band, n, width, position);
  __syncthreads();

  // A task waits only for tasks of an earlier time 2 sweep + position, so this order cannot jam.
  for (int time = block; time < 2 * (sweeps - 1) + positions; ++time)
    for (int m = 0, position = block; position <= time && position < positions;
         ++m, position += blocks) {
      const int sweep = (time - position) / 2;
      if ((time - position) % 2 || sweep >= sweeps || sweep + 1 + position * BANDWIDTH >= n)
        continue;
      const bool leaves_rest = out.rest && sweep == sweeps - 1;
      ChaseTask<T>{shared,   window(m, position), inboxes + position, out, n, sweep,
                   position, leaves_rest}
          .run();
    }
}
