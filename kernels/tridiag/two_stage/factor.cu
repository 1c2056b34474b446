// Factors the BANDWIDTH rows right of a diagonal block as L Q, by reflectors (LAPACK: gelq2).
//
//       block 0       block 1       block 2      in memory
//   ┌─────────────┬─────────────┬─────────────┬────┬────┬────┐
//   │ 16 x 16     │             │             │ 0  │ 1  │ 2  │   A thread holds 4 rows of COLUMNS
//   │ threads     │             │             │    │    │    │   columns, both 16 apart.
//   └─────────────┴─────────────┴─────────────┴────┴────┴────┘
//
// A reflector needs every row's product with the pivot row. Each block posts its parts, and adds up
// those of all blocks, so a column takes one exchange and one barrier. The products with earlier
// rows are the Gram matrix. A row is scaled to its reflector only at the end, when the blocks also
// share out the rows of T.
#include "common/mailboxes.cuh"
#include "tridiag/householder.cuh"
#include "tridiag/reflectors.cuh"
#include "tridiag/two_stage/band.cuh"

using namespace shapes::BandPanel;
constexpr int OWN = BANDWIDTH / SIDE;

// By the parity of the round, since a block may post again before all have read its last parts.
template <class T>
struct PanelMailboxes {
  using Box = Mailbox<T, Padded<T>>;
  Box parts[2][MOST_BLOCKS][BANDWIDTH], pivot_column[2][BANDWIDTH];
};
static_assert(sizeof(PanelMailboxes<float>) == MAILBOXES * sizeof(Word));

// The panel is left as LAPACK would leave it. V^H goes in full to `v` and to `v_again`.
template <class T>
struct Panel {
  T *entries, *v, *v_again, *t, *tau;
  Offset n, columns;  // the first three have rows of n entries
  Offset entries_stride, v_stride, tau_stride;

  INLINE Panel operator[](Offset matrix) const {
    return {entries + matrix * entries_stride,
            v + matrix * v_stride,
            v_again + matrix * v_stride,
            t + matrix * BANDWIDTH * BANDWIDTH,
            tau + matrix * tau_stride,
            n,
            columns};
  }
};

template <class T, int COLUMNS, bool IS_WIDE>
struct PanelBlock {
  static constexpr int RUN = SIDE * COLUMNS;
  static_assert(MOST_BLOCKS % (4 * COLUMNS) == 0, "a look may reach past the last block");
  using Box = typename PanelMailboxes<T>::Box;

  struct Shared {
    Products<T> sums[2][BANDWIDTH];
    T rows[2][RUN];  // row r, as all reflectors but the one before it leave it
    T scales[BANDWIDTH], tau[BANDWIDTH], gram[BANDWIDTH * (BANDWIDTH - 1) / 2];
  };

  Shared& shared;
  const Panel<T> panel;
  PanelMailboxes<T>& mail;
  const int block, blocks, down = opaque(threadIdx.x / SIDE), across = opaque(threadIdx.x % SIDE);
  T a[OWN][COLUMNS], x[COLUMNS];  // x is the pivot row, right of its diagonal

  INLINE int row(int m) const { return m * SIDE + down; }
  INLINE int local(int c) const { return c * SIDE + across; }
  INLINE int box(int m) const { return down * OWN + m; }
  INLINE T& gram(int l, int k) const { return shared.gram[k * (k - 1) / 2 + l]; }
  INLINE int column(int c) const { return block * RUN + local(c); }

  // The thread's columns beyond all the runs. Their rows move to `v` as they become the pivot row.
  template <class Visit>
  INLINE void for_each_in_memory(Visit visit) const {
    if constexpr (IS_WIDE)
#pragma unroll 1
      for (int j = blocks * RUN + block * SIDE + local(0); j < panel.columns; j += blocks * SIDE)
        visit(j);
  }

  INLINE void publish_row(int r) {
    if (down != (r & (SIDE - 1))) return;
#pragma unroll
    for (int m = 0; m < OWN; ++m)
      if (row(m) == r)
#pragma unroll
        for (int c = 0; c < COLUMNS; ++c) shared.rows[r & 1][local(c)] = a[m][c];
  }

  INLINE void load() {
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
      x[c] = 0;
#pragma unroll
      for (int m = 0; m < OWN; ++m)
        a[m][c] = column(c) < panel.columns ? panel.entries[row(m) * panel.n + column(c)] : T(0);
    }
    publish_row(0);
    __syncthreads();
  }

  // Adds multiples of the last pivot row to the others, and posts their products with row r.
  INLINE void advance_to(int r, const T (&factors)[OWN], T pivot_factor) {
    T dots[OWN] = {};
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
#pragma unroll
      for (int m = 0; m < OWN; ++m) a[m][c] = fma(factors[m], x[c], a[m][c]);
      x[c] = fma(pivot_factor, x[c], shared.rows[r & 1][local(c)]);
      if (c < OWN && column(c) <= r) x[c] = 0;
#pragma unroll
      for (int m = 0; m < OWN; ++m) dots[m] = fma(a[m][c], conj(x[c]), dots[m]);
    }
    for_each_in_memory([&](int j) {
      const T last = r > 0 ? panel.v[(r - 1) * panel.n + j] : T(0);
      const T pivot = fma(pivot_factor, last, panel.entries[r * panel.n + j]);
#pragma unroll
      for (int m = 0; m < OWN; ++m) {
        const Offset at = row(m) * panel.n + j;
        const T entry = row(m) < r ? panel.v[at] : fma(factors[m], last, panel.entries[at]);
        if (row(m) == r) panel.v[at] = entry;
        if (row(m) > r) panel.entries[at] = entry;
        dots[m] = fma(entry, conj(pivot), dots[m]);
      }
    });
    group_sums<SIDE, OWN>(
        dots, [&](int m, T dot) { mail.parts[r & 1][block][box(m)].post({dot}, r >> 1); });
    if (block == 0 && local(0) == (r & (SIDE - 1))) post_pivot_column(r);
    publish_row(r + 1);
  }

  INLINE void post_pivot_column(int r) {
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      T entry = 0;
#pragma unroll
      for (int c = 0; c < OWN; ++c)
        if (c * SIDE <= r) entry = a[m][c];  // == would become an index, and a leave the registers
      mail.pivot_column[r & 1][box(m)].post({entry}, r >> 1);
    }
  }

  // A warp adds up the parts of its own eight rows, with four lanes to a row.
  INLINE void collect(int r) {
    const int own = warp_index() * 8 + lane_index() % 8;
    Products<T> sum = {};
#pragma unroll 1
    for (int first = 0; first < (IS_WIDE ? blocks : 1); first += 4 * COLUMNS) {
      const int sender = first + lane_index() / 8;
      const Box* parts = &mail.parts[r & 1][sender][own];
      Mail<Box, COLUMNS> found;
      Mail<Box, 1> pivot;
      poll([&] {
        found.collect([=](int k) { return parts + 4 * k * BANDWIDTH; });
        pivot.collect([&](int) { return &mail.pivot_column[r & 1][own]; });
        return found.is_from(r >> 1, (blocks - sender + 3) >> 2) & pivot.is_from(r >> 1);
      });
      T entries[COLUMNS];
#pragma unroll
      for (int k = 0; k < COLUMNS; ++k) entries[k] = found.payload(k).entry[0];
      sum = {sum.y + sum_of<COLUMNS>(entries), pivot.payload(0).entry[0]};
    }
#pragma unroll
    for (int flip = 8; flip < 32; flip *= 2) sum.y = sum.y + from_partner(sum.y, flip);
    if (lane_index() < 8) shared.sums[r & 1][own % OWN * SIDE + own / OWN] = sum;
    __syncthreads();
  }

  // Column r of L and of the Gram matrix, by a thread for each row.
  INLINE void store_step(int r, Reflector<T> h) {
    const int i = threadIdx.x;
    const T product = h.times_v(shared.sums[r & 1][i]);
    if (i == r) shared.scales[i] = conj(h.scale);
    if (block == 0 && i >= r)
      panel.entries[i * panel.n + r] =
          i == r ? T(h.beta) : shared.sums[r & 1][i].c - h.tau * product;
    if (i < r) gram(i, r) = shared.scales[i] * product;
    if (i == r) shared.tau[r] = h.tau;
  }

  INLINE void store_entry(int i, int j, T unscaled) const {
    const Offset at = i * panel.n + j;
    const T entry = j > i ? shared.scales[i] * unscaled : T(j == i);
    panel.v[at] = panel.v_again[at] = entry;
    if (j > i) panel.entries[at] = entry;
  }

  INLINE void factor() {
    const int count = min(BANDWIDTH, int(panel.columns));
    load();
    advance_to(0, {}, 0);
#pragma unroll 1
    for (int r = 0; r < count; ++r) {
      collect(r);
      const Products<T>* sums = shared.sums[r & 1];
      const Reflector<T> h(conj(sums[r].c), real(sums[r].y));
      const T weight = -h.tau * conj(h.scale);
      T factors[OWN];
#pragma unroll
      for (int m = 0; m < OWN; ++m)
        factors[m] = row(m) > r ? weight * h.times_v(sums[row(m)]) : T(0);
      if (r + 1 < count) advance_to(r + 1, factors, weight * h.times_v(sums[r + 1]));
      if (threadIdx.x < BANDWIDTH) store_step(r, h);
    }
    __syncthreads();
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c)
        if (column(c) < panel.columns) store_entry(row(m), column(c), a[m][c]);
      for_each_in_memory([&](int j) { store_entry(row(m), j, panel.v[row(m) * panel.n + j]); });
    }
    if (block == 0 && threadIdx.x < count) panel.tau[threadIdx.x] = shared.tau[threadIdx.x];
#pragma unroll 1
    for (int i = from_lane_zero(warp_index()) * blocks + block; i < BANDWIDTH;
         i += THREADS / 32 * blocks)
      form_factor_row<BANDWIDTH>(
          i, count, [&](int l, int k) { return gram(l, k); }, shared.tau, panel.t + i * BANDWIDTH);
  }
};

// A team of `blocks` takes a matrix, with mailboxes of its own. The panel IS_WIDE unless the
// blocks' runs hold all its columns, and one look collects all their parts.
template <class T, int COLUMNS, bool IS_WIDE>
__global__ void __launch_bounds__(THREADS, 1)
    factor_panel(Panel<T> panels, int blocks, PanelMailboxes<T>* mail) {
  using Block = PanelBlock<T, COLUMNS, IS_WIDE>;
  const int matrix = blockIdx.x / blocks, block = blockIdx.x % blocks;
  Block{static_shared<typename Block::Shared>(), panels[matrix], mail[matrix], block, blocks}
      .factor();
}
