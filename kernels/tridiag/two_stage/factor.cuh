// Factors a panel of up to BANDWIDTH long rows as L Q, by reflectors (LAPACK: gelq2).
//
//       block 0       block 1       block 2      in memory
//   ┌─────────────┬─────────────┬─────────────┬────┬────┬────┐
//   │ DOWN x 16   │             │             │ 0  │ 1  │ 2  │   A thread holds 4 rows, DOWN apart,
//   │ threads     │             │             │    │    │    │   of COLUMNS columns, 16 apart.
//   └─────────────┴─────────────┴─────────────┴────┴────┴────┘
//
// Step r makes a reflector from row r, the *pivot row*, and needs every row's product with that
// row. Each block sends its partial sums, and adds up those of all blocks, so a step takes one
// exchange and one barrier. The products with earlier rows give the Gram matrix, from which T is
// formed. A row is scaled to its reflector only at the end, when the blocks also share out the rows
// of T.
//
// The steps come in four phases, one for each of a thread's rows. Within a phase, the compiler
// knows which registers hold the pivot rows, and the rows of earlier phases are not updated.
//
// The `Panel` says where the entries come from and where the results go. IS_WIDE allows more
// columns than the blocks' registers hold. The other columns then stay in global memory, where the
// blocks take 16 each in turn.
#pragma once
#include "tridiag/reflectors.cuh"
#include "tridiag/two_stage/factor_exchange.cuh"

template <class T, class Panel, class Exchange, int DOWN, int COLUMNS, bool IS_WIDE = false>
struct PanelBlock {
  static constexpr int HEIGHT = DOWN * OWN, RUN = SIDE * COLUMNS, PIVOTS = ceil_div(HEIGHT, SIDE);
  static_assert(HEIGHT <= BANDWIDTH && PIVOTS <= COLUMNS && (DOWN & (DOWN - 1)) == 0);

  static constexpr int LENGTH = Vector<T>::LENGTH;

  struct alignas(16) Shared {
    Products<T> sums[2][HEIGHT];
    // Row r, as all reflectors but the one before it leave it.
    Vector<T> rows[2][COLUMNS / LENGTH][SIDE];
    T tau[HEIGHT], gram[Panel::FORMS_T ? HEIGHT * (HEIGHT - 1) / 2 : 1];
  };

  Shared& shared;
  const Panel panel;
  const Exchange exchange;
  const int down = opaque(threadIdx.x / SIDE), across = opaque(threadIdx.x % SIDE);
  T a[OWN][COLUMNS], x[COLUMNS];  // x is the pivot row, right of its diagonal
  T scales[OWN];                  // that take the finished rows to their reflectors

  INLINE int row(int m) const { return m * DOWN + down; }
  INLINE int local(int c) const { return c * SIDE + across; }
  INLINE T& gram(int l, int k) const { return shared.gram[k * (k - 1) / 2 + l]; }
  INLINE int column(int c) const { return exchange.block * RUN + local(c); }
  INLINE bool holds(int m, int c) const {
    return row(m) < int(panel.rows) && column(c) < int(panel.columns);
  }

  // The thread's columns beyond all the runs. Their rows move to `v` as they become the pivot row.
  template <class Visit>
  INLINE void for_each_in_memory(Visit visit) const {
    const int first = exchange.blocks * RUN + exchange.block * SIDE + local(0);
#pragma unroll 1
    for (int j = first; j < panel.columns; j += exchange.blocks * SIDE) visit(j);
  }

  // The row is the thread's M-th, or its next.
  template <int M>
  INLINE void publish_row(int r) {
#pragma unroll
    for (int m = M; m < min(M + 2, OWN); ++m)
      if (row(m) == r)
#pragma unroll
        for (int c = 0; c < COLUMNS; c += LENGTH) {
          Vector<T> vector;
#pragma unroll
          for (int k = 0; k < LENGTH; ++k) vector.entries[k] = a[m][c + k];
          shared.rows[r & 1][c / LENGTH][across] = vector;
        }
  }

  INLINE void load() {
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
      x[c] = 0;
#pragma unroll
      for (int m = 0; m < OWN; ++m) a[m][c] = holds(m, c) ? panel.load(row(m), column(c)) : T(0);
    }
    publish_row<0>(0);
    __syncthreads();
  }

  // Adds multiples of the last pivot row to the others, and posts their products with row r.
  // The last step `posts` nothing. It does the rest, since a branch would hold back the loads.
  template <int M>
  INLINE void advance_to(int r, const T (&factors)[OWN], T pivot_factor, bool posts) {
    // Column r is the thread's C-th, or at the end of the phase its NEXT.
    constexpr int C = M * DOWN / SIDE, NEXT = (M + 1) * DOWN / SIDE - (M == OWN - 1 && DOWN >= 4);
    T dots[OWN] = {}, entries[OWN];
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
#pragma unroll
      for (int m = M; m < OWN; ++m) a[m][c] = fma(factors[m], x[c], a[m][c]);
      const Vector<T> published = shared.rows[r & 1][c / LENGTH][across];
      x[c] = fma(pivot_factor, x[c], published.entries[c % LENGTH]);
      if (c <= NEXT && column(c) <= r) x[c] = 0;
    }
#pragma unroll
    for (int m = 0; m < OWN; ++m) entries[m] = r < NEXT * SIDE ? a[m][C] : a[m][NEXT];
    exchange.post_column(r, down, across, entries, posts, shared.sums[r & 1]);
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
#pragma unroll
      for (int m = Panel::FORMS_T ? 0 : M; m < OWN; ++m)
        dots[m] = fma(a[m][c], conj(x[c]), dots[m]);
    if constexpr (IS_WIDE)
      if (posts) advance_in_memory(r, factors, pivot_factor, dots);
    exchange.post_parts(r, down, dots, posts, shared.sums[r & 1]);
    publish_row<M>(r + 1);
  }

  INLINE void advance_in_memory(int r, const T (&factors)[OWN], T pivot_factor, T (&dots)[OWN]) {
    for_each_in_memory([&](int j) {
      const T last = r > 0 ? panel.v[(r - 1) * panel.n + j] : T(0);
      const T pivot = fma(pivot_factor, last, panel.entries[r * panel.n + j]);
#pragma unroll
      for (int m = 0; m < OWN; ++m) {
        if (row(m) >= int(panel.rows)) continue;
        const Offset at = row(m) * panel.n + j;
        const T entry = row(m) < r ? panel.v[at] : fma(factors[m], last, panel.entries[at]);
        if (row(m) == r) panel.v[at] = entry;
        if (row(m) > r) panel.entries[at] = entry;
        dots[m] = fma(entry, conj(pivot), dots[m]);
      }
    });
  }

  // Column r of L takes its place in the registers, and that of the Gram matrix in shared memory.
  template <int M>
  INLINE void keep_step(int r, Reflector<T> h, const Products<T> (&own)[OWN]) {
    constexpr int C = M * DOWN / SIDE;
    if (row(M) == r) scales[M] = conj(h.scale);
    if (threadIdx.x == 0) shared.tau[r] = h.tau;
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const T product = h.times_v(own[m]);
      const T of_l = m == M && row(m) == r ? T(h.beta) : own[m].c - h.tau * product;
      if (m >= M && column(C) == r && (m > M || row(m) >= r)) a[m][C] = of_l;
      if (Panel::FORMS_T && m <= M && across == 0 && (m < M || row(m) < r))
        gram(row(m), r) = scales[m] * product;
    }
  }

  // The steps whose pivot rows are the threads' M-th, and all later ones.
  template <int M>
  INLINE void factor_from(int count) {
#pragma unroll 1
    for (int r = M * DOWN; r < min(count, (M + 1) * DOWN); ++r) {
      Products<T>* const sums = shared.sums[r & 1];
      exchange.collect(r, sums);
      const Products<T> head = sums[box_of(r - M * DOWN, M)];
      const Products<T> next = sums[box_of(unsigned(r + 1) % DOWN, unsigned(r + 1) / DOWN)];
      Products<T> own[OWN];
#pragma unroll
      for (int m = 0; m < OWN; ++m) own[m] = sums[box_of(down, m)];
      const Reflector<T> h(conj(head.c), real(head.y));
      const T weight = -h.tau * conj(h.scale);
      T factors[OWN];
#pragma unroll
      for (int m = 0; m < OWN; ++m)
        factors[m] = m > M || (m == M && row(m) > r) ? weight * h.times_v(own[m]) : T(0);
      // Keeping the step last takes it off the path to the next exchange, but needs registers.
      constexpr bool KEEPS_FIRST = IS_COMPLEX<T> && sizeof(T) * COLUMNS >= 128;
      if (KEEPS_FIRST) keep_step<M>(r, h, own);
      advance_to<M>(r + 1, factors, weight * h.times_v(next), r + 1 < count);
      if (!KEEPS_FIRST) keep_step<M>(r, h, own);
    }
    if constexpr (M + 1 < OWN) factor_from<M + 1>(count);
  }

  INLINE void store(int count) const {
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const int i = row(m);
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) {
        const int j = column(c);
        const bool is_of_l = c < PIVOTS && j <= i;
        if (holds(m, c) && is_of_l) panel.store_l(i, j, a[m][c]);
        if (holds(m, c)) panel.store_v(i, j, is_of_l ? T(j == i) : scales[m] * a[m][c], is_of_l);
      }
      if constexpr (IS_WIDE)
        if (i < int(panel.rows))
          for_each_in_memory(
              [&](int j) { panel.store_v(i, j, scales[m] * panel.v[i * panel.n + j], false); });
    }
    if (exchange.block == 0 && threadIdx.x < count)
      panel.tau[threadIdx.x] = shared.tau[threadIdx.x];
    if constexpr (Panel::FORMS_T)
#pragma unroll 1
      for (int i = from_lane_zero(warp_index()) * exchange.blocks + exchange.block; i < HEIGHT;
           i += DOWN * SIDE / 32 * exchange.blocks)
        form_factor_row<HEIGHT>(
            i, count, [&](int l, int k) { return gram(l, k); }, shared.tau, panel.t + i * HEIGHT);
  }

  INLINE void factor() {
    const int count = min(int(panel.rows), int(panel.columns));
    load();
    advance_to<0>(0, {}, 0, true);
    factor_from<0>(count);
    __syncthreads();
    store(count);
  }
};
