// A block forms one tile of a product on the tensor cores: 128 real or 64 complex rows, by UNITS
// *units* of 32 columns.
//
//                  ┌ unit ┬ unit ┬ unit ┬ unit ┐
//                  └──────┴──────┴──────┴──────┘
//     ┌ warp 0 ┐   ┌───────────────────────────┐
//     ├ warp 1 ┤   │      the warp's sums      │
//     ├ warp 2 ┤   ├───────────────────────────┤
//     └ warp 3 ┘   └───────────────────────────┘
//
// In each step along the inner dimension, a warp copies its own rows of the left operand and turns
// them into mma fragments. It does the same for one unit of the right operand, and leaves those
// fragments in shared memory for all warps. With fewer units than warps, the warps prepare the
// right operand for several steps at once, which make a *round*.
//
// A complex product is a real one with twice the inner dimension and twice the rows. A number x of
// the left operand becomes the two rows (re x, -im x) and (im x, re x).
//
// An operand may be any type with the methods `fetch`, `take` and `terms` of Operand
// (operands.cuh).
#pragma once
#include "common/operands.cuh"

template <class T>
constexpr auto PARTS = 1 + IS_COMPLEX<T>;

template <class T, int UNITS>
struct TileProduct {
  using Real = RealOf<T>;
  using Tensor = Fragments<Real>;
  static constexpr int LENGTH = Vector<T>::LENGTH, TERMS = STEP_VECTORS * LENGTH;
  static constexpr int OWN_ROWS = 4 / PARTS<T>, WARP_ROWS = 8 * OWN_ROWS,
                       ROWS = PRODUCT_THREADS / PARTS<T>;
  static constexpr int COLUMNS = UNITS * UNIT, RUNS = COLUMNS / (4 * LENGTH);
  static constexpr int ROUND = PRODUCT_WARPS / UNITS;
  using Step = typename Tensor::template Right<4 * UNITS>;
  using Staging = Step[2][ROUND];
  using CopyBuffers = CopyBuffer[PRODUCT_WARPS];
  static_assert(sizeof(Staging) == STAGING_BYTES && sizeof(CopyBuffers) == BUFFER_BYTES);

  Sums<Real, 4 * UNITS> sums = {};

  static INLINE int steps(int terms) { return ceil_div(terms, TERMS); }
  static INLINE int warp_row() { return warp_index() * WARP_ROWS; }
  static INLINE int warp_column() { return warp_index() % UNITS * UNIT; }  // that it prepares

  // op(x), where op takes the conjugate transpose if ADJOINT. The tile's rows start at `top`.
  template <bool ADJOINT, class Scales = UnitScale<Real>>
  static INLINE Operand<T, OWN_ROWS, !ADJOINT, ADJOINT, Scales> left(Rows<T> x, int top,
                                                                     CopyBuffers& buffers,
                                                                     Scales scales = {}) {
    top += warp_row();
    return {ADJOINT ? x.from(0, top) : x.from(top, 0), buffers + warp_index(), scales};
  }
  template <bool ADJOINT, class Scales = UnitScale<Real>>
  static INLINE Operand<T, 4, ADJOINT, ADJOINT, Scales> right(Rows<T> x, int left,
                                                              CopyBuffers& buffers,
                                                              Scales scales = {}) {
    left += warp_column();
    return {ADJOINT ? x.from(left, 0) : x.from(0, left), buffers + warp_index(), scales};
  }

  // A lane has RUNS vectors of the result in each of its rows.
  static INLINE int row(int i) { return warp_row() + spread<T>(own_vector(), i); }
  static INLINE int column(int run) { return (4 * run + threadIdx.x % 4) * LENGTH; }
  INLINE T entry(int i, int run, int k) const {
    constexpr int EACH = RUNS / UNITS;
    const int tile = run / EACH * 4 + run % EACH / 2 * LENGTH + k;
    if constexpr (IS_COMPLEX<T>)
      return {sums[i][tile][run % 2], sums[i][tile][2 + run % 2]};
    else
      return sums[i / 2][tile][i % 2 * 2 + run % 2];
  }

  using LeftStep = typename Tensor::Left[2];  // the upper and the lower rows

  template <class Left>
  static INLINE void prepare_left(const Left& left, const typename Left::Share& share,
                                  LeftStep& a) {
#pragma unroll
    for (int m = 0; m < 4; ++m) {
      const int second = m / 2, i = m % 2;
      if constexpr (IS_COMPLEX<T>) {
        const Vector<T> terms = left.terms(share, second, i);
        Vector<Real> of_real, of_imag;
#pragma unroll
        for (int k = 0; k < LENGTH; ++k) {
          const T x = terms.entries[k];
          of_real.entries[2 * k] = of_imag.entries[2 * k + 1] = x.re;
          of_real.entries[2 * k + 1] = -x.im, of_imag.entries[2 * k] = x.im;
        }
        a[i].set(second, of_real, of_imag);
      } else {
        a[i].set(second, left.terms(share, second, 2 * i), left.terms(share, second, 2 * i + 1));
      }
    }
  }

  template <class Right>
  static INLINE void prepare_right(const Right& right, const typename Right::Share& share,
                                   Step& step) {
    const auto own = step.place(0, warp_index() % UNITS * 4, lane_index());
#pragma unroll
    for (int m = 0; m < 8; ++m)
      own.set(m / 2, bit_cast<Vector<Real>>(right.terms(share, m % 2, m / 2)), m % 2);
  }

  static INLINE void await_copies() { finish_copies(), __syncwarp(); }

  // The right buffers and `staging` must be free, and are in use until the next barrier.
  template <bool IN_RUNS, class Left, class Right>
  INLINE void add(Left left, Right right, int steps, Staging& staging) {
    const int own = ROUND > 1 ? warp_index() / UNITS : 0;
    if (own < steps) right.fetch(own);
    if (steps > 0) left.fetch(0);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      Step* round = staging[unsigned(step) / ROUND % 2];
      const bool starts_round = step % ROUND == 0;
      const bool prepares = starts_round && step + own < steps;
      await_copies();
      const auto left_share = left.take();
      typename Right::Share right_share;
      if (prepares) right_share = right.take();
      __syncwarp();
      if (prepares) prepare_right(right, right_share, round[own]);
      // After the fetches, this fence would wait for them.
      if (prepares && Tensor::IN_STEP) publish_tiles();
      if (starts_round && step + own + ROUND < steps) right.fetch(step + own + ROUND);
      if (step + 1 < steps) left.fetch(step + 1);
      LeftStep a;
      prepare_left(left, left_share, a);
      if (starts_round) __syncthreads();
      Tensor::template multiply_add<IN_RUNS>(sums, a, round[unsigned(step) % ROUND]);
    }
  }

  // For a right operand that is in shared memory already. This warp takes the steps from `first`
  // up to `end`, and must have fetched the first, if there is any.
  template <class Left>
  INLINE void add_staged(Left left, const Step* right, int first, int end) {
#pragma unroll 1
    for (int step = first; step < end; ++step) {
      await_copies();
      const auto share = left.take();
      __syncwarp();
      if (step + 1 < end) left.fetch(step + 1);
      LeftStep a;
      prepare_left(left, share, a);
      Tensor::template multiply_add<false>(sums, a, right[step]);
    }
  }

  template <int WIDTH>
  struct alignas(WIDTH * sizeof(T)) Access {
    T entries[WIDTH];
  };

  // Half of the lane's rows at a time, with all their loads ahead of their stores. Before
  // Hopper the products leave registers for the loads of only one row.
  template <bool READS, int WIDTH, class F>
  INLINE void store_by(Rows<T> out, F f) const {
    constexpr int AT_ONCE = READS && __CUDA_ARCH__ < 900 ? 1 : OWN_ROWS / 2;
    constexpr int EACH = RUNS * LENGTH / WIDTH;
    out = out.from(0, column(0));
    const auto offset = [](int m) { return m * WIDTH / LENGTH * 4 * LENGTH + m * WIDTH % LENGTH; };
#pragma unroll
    for (int first = 0; first < OWN_ROWS; first += AT_ONCE) {
      Access<WIDTH> old[AT_ONCE][EACH] = {};
#pragma unroll
      for (int i = 0; i < AT_ONCE && READS; ++i) {
        const Rows<T> own = out.from(row(first + i), 0);
#pragma unroll
        for (int m = 0; m < EACH; ++m)
          if (offset(m) < (own.rows > 0 ? own.columns : 0))
            old[i][m] = *reinterpret_cast<Access<WIDTH>*>(own.data + offset(m));
      }
#pragma unroll
      for (int m = 0; m < EACH; ++m)
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
          const Rows<T> own = out.from(row(first + i), 0);
#pragma unroll
          for (int k = 0; k < WIDTH; ++k)
            old[i][m].entries[k] =
                f(entry(first + i, m * WIDTH / LENGTH, m * WIDTH % LENGTH + k),
                  old[i][m].entries[k], row(first + i), column(0) + offset(m) + k);
          if (offset(m) < (own.rows > 0 ? own.columns : 0))
            *reinterpret_cast<Access<WIDTH>*>(own.data + offset(m)) = old[i][m];
        }
    }
  }

  // Sets each entry of `out`, which starts at the tile, to f(sum, old entry, row, column). The old
  // entries are read only if READS.
  template <bool READS, class F>
  INLINE void store(Rows<T> out, F f) const {
    if (LENGTH == 1 || out.is_aligned())
      store_by<READS, LENGTH>(out, f);
    else
      store_by<READS, 1>(out, f);
  }

  // Asks for what `store` will read.
  static INLINE void prefetch(Rows<T> out) {
    constexpr int LINES = COLUMNS / TERMS;  // in a row
#pragma unroll
    for (int first = 0; first < WARP_ROWS * LINES; first += 32) {
      const unsigned i = first + lane_index();
      const Rows<T> line = out.from(warp_row() + i / LINES, i % LINES * TERMS);
      if (line.rows > 0 && line.columns > 0) prefetch_to_l2(line.data);
    }
  }
};
