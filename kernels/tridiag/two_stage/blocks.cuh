// A block of the chase's reflectors as the tensor cores take it, in each precision.
//
// Each reflector starts a row below the last, so V is a parallelogram. Its last rows are folded
// into the gap in its first ones, which leaves room for -T:
//
//     ┌───┬───────────────┬───┐        ┌───┬───────────────┬───┐
//     │╲ a│               │╲  │   ->   │╲ a│               │-T │      a reflector to a row
//     │ ╲ │               │b╲ │        │b╲ │               │   │
//     └───┴───────────────┴───┘        └───┴───────────────┴───┘
//
// The real and the imaginary parts are two such pictures. Both precisions have `set`, which stores
// two entries, and `reflect`.
#pragma once
#include "common/fragments.cuh"
#include "tridiag/two_stage/band.cuh"

// Eight rows of a warp's columns of Z, as accumulators of the transposed product. A lane has rows
// 2 (lane % 4) and the next, as entries 0 and 1 for one column, and as 2 and 3 for another
// column, or for the imaginary parts. They can serve as a left factor without leaving the lane.
template <class Real>
struct Fragment {
  Real entries[4];

  INLINE Fragment times_i() const { return {-entries[2], -entries[3], entries[0], entries[1]}; }
  INLINE void add(Real factor, Fragment x) {
#pragma unroll
    for (int i = 0; i < 4; ++i) entries[i] = fma(factor, x.entries[i], entries[i]);
  }
};

template <class T, class Real = RealOf<T>>
struct FactoredBlock;

template <class T>
struct alignas(16) FactoredBlock<T, double> {
  static constexpr int SWEEPS = 8, STEPS = BANDWIDTH / SWEEPS, PARTS = 1 + IS_COMPLEX<T>;
  using Right = Vector<double>;

  double rows[PARTS][SWEEPS][BANDWIDTH + SWEEPS];

  // Keeps the lanes that read together, along a row or down a column, in different banks.
  static INLINE int swizzled(int k, int i) { return i ^ (k & 2) << 1; }

  // T's rows are ordered so that a lane gets the weights of reflectors lane % 4 and 4 further.
  INLINE void set(int k, int i, T first, T second) {
    if (i >= BANDWIDTH) k = k % 4 * 2 + k / 4;
    const Right parts[] = {{real(first), real(second)}, {imag(first), imag(second)}};
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
      reinterpret_cast<Right&>(rows[part][k][swizzled(k, i)]) = parts[part];
  }

  template <bool TRANSPOSED>
  INLINE Right load(int part, int step) const {
    const int g = lane_index() / 4, t = lane_index() % 4;
    const auto at = [&](int k, int i) { return rows[part][k] + SWEEPS * step + i; };
    if (TRANSPOSED) return {*at(t, swizzled(t, g)), *at(t + 4, swizzled(t, g))};
    return *reinterpret_cast<const Right*>(at(g, swizzled(g, 2 * t)));
  }

  // The first step and the last share a square, of which the first has the upper triangle.
  template <bool TRANSPOSED>
  INLINE Right unfolded(int part, int step) const {
    const int g = lane_index() / 4, t = lane_index() % 4;
    Right b = load<TRANSPOSED>(part, step % STEPS);
#pragma unroll
    for (int i = 0; i < 2 && step % STEPS == 0; ++i)
      if ((TRANSPOSED ? g >= t + 4 * i : 2 * t + i >= g) != (step == 0)) b.entries[i] = 0;
    return b;
  }

  static INLINE void add_product(Fragment<double>& sum, Fragment<double> a, Right b) {
    const double* x = a.entries;
    multiply_add_16x8x8(sum.entries, {x[0], x[2], x[1], x[3]}, b.entries);
  }

  // z -= V T V^H z for the rows from z on.
  INLINE void reflect(Fragment<double>* z) const {
    Fragment<double> dots[PARTS] = {}, weighted = {};
#pragma unroll
    for (int i = 0; i < (STEPS + 1) * PARTS; ++i)
      add_product(dots[i % PARTS], z[i / PARTS], unfolded<false>(i % PARTS, i / PARTS));
    if constexpr (IS_COMPLEX<T>) dots[0].add(-1, dots[1].times_i());
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
      add_product(weighted, part ? dots[0].times_i() : dots[0], load<false>(part, STEPS));
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      if (part) weighted = weighted.times_i();
#pragma unroll
      for (double& entry : weighted.entries) entry = renewed(entry);
#pragma unroll
      for (int step = STEPS; step >= 0; --step)
        add_product(z[step], weighted, unfolded<true>(part, step));
    }
  }
};

// Every number is split into two float16, so each column of Z must have a norm below 2^14.
template <class T>
struct alignas(16) FactoredBlock<T, float> {
  static constexpr int SWEEPS = 16, STEPS = BANDWIDTH / SWEEPS, PARTS = 1 + IS_COMPLEX<T>;
  static constexpr float SCALE = Fragments<float>::UNIT_SCALE;
  enum { HIGH, LOW };

  HalfSquare squares[STEPS][PARTS][2];
  unsigned t[PARTS][2][3][32];  // without the quarter below the diagonal

  INLINE void set(int k, int i, T first, T second) {
    const float parts[2][2] = {{SCALE * real(first), SCALE * real(second)},
                               {SCALE * imag(first), SCALE * imag(second)}};
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      const auto pair = [&](int half) -> unsigned& {
        if (i < BANDWIDTH) return squares[i / SWEEPS][part][half].pair(k, i % SWEEPS);
        return t[part][half][k / 8 + i % SWEEPS / 8][k % 8 * 4 + i % 8 / 2];
      };
      if (i < BANDWIDTH || k / 8 <= i % SWEEPS / 8)
        Fragments<float>::split(parts[part], pair(HIGH), pair(LOW));
    }
  }

  // 16 terms for the warp's columns.
  struct Left {
    unsigned halves[2][4];

    INLINE explicit Left(const Fragment<float>* x) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        Fragments<float>::split(x[i / 2].entries + i % 2 * 2, halves[HIGH][i], halves[LOW][i]);
    }
  };

  struct Right {
    unsigned halves[PARTS][2][4];
  };

  INLINE Right load_t() const {
    Right b;
#pragma unroll
    for (int i = 0; i < 8 * PARTS; ++i) {
      const int quarter = i % 4;
      b.halves[i / 8][i / 4 % 2][quarter] =
          quarter == 2 ? 0 : t[i / 8][i / 4 % 2][min(quarter, 2)][lane_index()];
    }
    return b;
  }

  template <bool TRANSPOSED>
  INLINE Right unfolded(int step) const {
    const int g = lane_index() / 4, t = lane_index() % 4;
    const auto is_upper = [&](int i) { return TRANSPOSED ? g >= 2 * t + i : 2 * t + i >= g; };
    const unsigned diagonal = (is_upper(0) ? 0xffff : 0) | (is_upper(1) ? 0xffff0000 : 0);
    const unsigned upper[] = {diagonal, TRANSPOSED ? 0 : ~0u, TRANSPOSED ? ~0u : 0, diagonal};
    Right b;
#pragma unroll
    for (int i = 0; i < 2 * PARTS; ++i)
      load_square<TRANSPOSED>(b.halves[i / 2][i % 2], squares[step % STEPS][i / 2][i % 2]);
#pragma unroll
    for (int i = 0; i < 8 * PARTS && step % STEPS == 0; ++i)
      b.halves[i / 8][i / 4 % 2][i % 4] &= step == 0 ? upper[i % 4] : ~upper[i % 4];
    return b;
  }

  // sums += a b, where a `sign` of -1 conjugates b. The tensor core truncates, so it takes the
  // small products first, and no old sums.
  static INLINE void add_product(Fragment<float>* sums, const Left& a, const Right& b, float sign) {
#pragma unroll
    for (int i = 0; i < 2 * PARTS; ++i) {
      const int tile = i % 2, part = i / 2;
      Fragment<float> step = {};
      multiply_add_halves(step.entries, a.halves[LOW], b.halves[part][HIGH] + 2 * tile);
      multiply_add_halves(step.entries, a.halves[HIGH], b.halves[part][LOW] + 2 * tile);
      multiply_add_halves(step.entries, a.halves[HIGH], b.halves[part][HIGH] + 2 * tile);
      sums[tile].add((part ? sign : 1) / SCALE, part ? step.times_i() : step);
    }
  }

  INLINE void reflect(Fragment<float>* z) const {
    Fragment<float> dots[2] = {}, weighted[2] = {};
#pragma unroll
    for (int step = 0; step <= STEPS; ++step)
      add_product(dots, Left(z + 2 * step), unfolded<false>(step), -1);
    add_product(weighted, Left(dots), load_t(), 1);
    const Left w(weighted);
#pragma unroll
    for (int step = STEPS; step >= 0; --step) add_product(z + 2 * step, w, unfolded<true>(step), 1);
  }
};
