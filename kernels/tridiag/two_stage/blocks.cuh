// How a block of the chase's reflectors, I - V T V^H, is laid out for the tensor cores, and how a
// warp applies it, in each precision.
//
// Each reflector starts one entry later than the one before it, so V is a parallelogram. The
// triangle b at its end is folded into the gap under the triangle a at its start, which leaves room
// for -T:
//
//     ┌───┬───────────────┬───┐        ┌───┬───────────────┬───┐
//     │╲ a│               │╲  │   ->   │╲ a│               │-T │      a reflector to a row
//     │ ╲ │               │b╲ │        │b╲ │               │   │
//     └───┴───────────────┴───┘        └───┴───────────────┴───┘
//
// A complex block has one such picture for its real parts and one for its imaginary parts. In both
// precisions, FactoredBlock::set stores two neighbouring entries, and StagedBlocks brings blocks
// into shared memory and applies them.
#pragma once
#include "common/fragments.cuh"
#include "tridiag/fragment.cuh"
#include "tridiag/two_stage/band.cuh"

using Chunk = Vector<unsigned>;
using shapes::SweepPass::THREADS;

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
      weighted = renewed(weighted);
#pragma unroll
      for (int step = STEPS; step >= 0; --step)
        add_product(z[step], weighted, unfolded<true>(part, step));
    }
  }
};

// Every number is split into two float16, so each column of Z must have a norm below 2^14. A row of
// the picture's cores starts at the one on the diagonal.
template <class T>
struct alignas(16) FactoredBlock<T, float> {
  static constexpr int SIDE = SINGLE_SWEEPS / 8, WIDTH = BANDWIDTH / 8, PARTS = 1 + IS_COMPLEX<T>;
  static constexpr int TRIANGLE = SIDE * (SIDE + 1) / 2;
  static constexpr float SCALE = Fragments<float>::UNIT_SCALE;

  // By part, the high halves and then the low ones. T has no cores below its diagonal.
  HalfCore v[PARTS][2][SIDE][WIDTH], t[PARTS][2][TRIANGLE];

  INLINE void set(int k, int i, T first, T second) {
    const float parts[2][2] = {{SCALE * real(first), SCALE * real(second)},
                               {SCALE * imag(first), SCALE * imag(second)}};
    const int row = k / 8, column = i / 8 % WIDTH;
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      const auto pair = [&](int half) -> unsigned& {
        HalfCore& core = i < BANDWIDTH ? v[part][half][row][(column - row) & (WIDTH - 1)]
                                       : t[part][half][column * (column + 1) / 2 + row];
        return core.pair(k % 8, i % 8);
      };
      if (i < BANDWIDTH || row <= column) Fragments<float>::split(parts[part], pair(0), pair(1));
    }
  }
};

// The blocks that the warps take between two barriers, in shared memory. Each thread `clear`s them
// once, `fetch`es its share, and `unfold`s that when it has arrived.
template <class T, class Real = RealOf<T>>
struct StagedBlocks;

template <class T>
struct StagedBlocks<T, double> {
  static constexpr int COUNT = IS_COMPLEX<T> ? 1 : 2;

  FactoredBlock<T> blocks[COUNT];

  INLINE void clear(unsigned) {}
  INLINE void fetch(const FactoredBlock<T>* first, unsigned thread) {
    constexpr int CHUNKS = sizeof blocks / sizeof(Chunk);
    Chunk* to = reinterpret_cast<Chunk*>(blocks) + thread;
    const Chunk* from = reinterpret_cast<const Chunk*>(first) + thread;
#pragma unroll
    for (int i = 0; i < CHUNKS; i += THREADS)
      if (i + THREADS <= CHUNKS || i + thread < CHUNKS) start_copy_if(true, to + i, from + i);
  }
  INLINE void unfold(unsigned) {}

  // z starts at the first row that the blocks meet.
  template <bool REVERSED>
  INLINE void reflect(Fragment<double>* z) const {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) blocks[REVERSED ? COUNT - 1 - i : i].reflect(z + COUNT - 1 - i);
  }
};

// Four warps multiply together, straight from these grids. So V is unfolded, and has its zeros.
template <class T>
struct StagedBlocks<T, float> {
  using Stored = FactoredBlock<T>;
  static constexpr int COUNT = 1, SIDE = Stored::SIDE, WIDTH = Stored::WIDTH, PARTS = Stored::PARTS;
  static constexpr int LENGTH = WIDTH + SIDE, STRIPS = LENGTH / SIDE, ROWS = 2 * PARTS * SIDE;

  HalfCore v[PARTS][2][SIDE][LENGTH], t[PARTS][2][SIDE][SIDE];

  // The core that is so many after the diagonal in that row of all grids of V.
  INLINE Chunk* after_diagonal(unsigned row, unsigned cores) {
    return reinterpret_cast<Chunk*>(v) + 8 * (row * LENGTH + row % SIDE + cores);
  }

  INLINE void clear(unsigned thread) {
    for (int i = thread; i < sizeof *this / sizeof(Chunk); i += THREADS)
      reinterpret_cast<Chunk*>(this)[i] = {};
  }

  // A core is 8 chunks. Thread 8 r + k takes chunk k of row r's diagonal core, and unfolds it.
  INLINE void fetch(const Stored* block, unsigned thread) {
    const Chunk* const from = reinterpret_cast<const Chunk*>(block);
    const unsigned core = thread / 8, k = thread % 8;
#pragma unroll
    for (int row = 0; row < ROWS; row += 2)
      if (Chunk* const own = after_diagonal(core / WIDTH, core % WIDTH) + k; core % WIDTH > 0)
        start_copy_if(true, own + 8 * (row * LENGTH + row % SIDE), from + 8 * WIDTH * row + thread);
    if (core < ROWS) start_copy_if(true, after_diagonal(core, 0) + k, from + 8 * WIDTH * core + k);
    const unsigned column = (core >= 1) + (core >= 3) + (core >= 6);
    const unsigned row = core - column * (column + 1) / 2;
    Chunk* const to = reinterpret_cast<Chunk*>(t) + 8 * (row * SIDE + column) + k;
#pragma unroll
    for (int i = 0; i < 2 * PARTS; ++i)
      if (core < Stored::TRIANGLE)
        start_copy_if(true, to + 8 * SIDE * SIDE * i,
                      from + 8 * (ROWS * WIDTH + Stored::TRIANGLE * i) + thread);
  }

  INLINE void unfold(unsigned thread) {
    if (const unsigned row = thread / 8, k = thread % 8; row < ROWS) {
      Chunk upper = after_diagonal(row, 0)[k], lower;
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        lower.entries[i] = upper.entries[i] & (2 * i + 1 < k ? ~0u : 2 * i < k ? 0xffff : 0);
        upper.entries[i] ^= lower.entries[i];
      }
      after_diagonal(row, 0)[k] = upper, after_diagonal(row, WIDTH)[k] = lower;
    }
    publish_tiles();
  }

  // Adds the product with the real part of a factor, or with the imaginary part times `sign`.
  template <int LATER, int TILES>
  static INLINE void add(Fragment<float>* sums, float (&product)[TILES][4], int part, float sign) {
    finish_sums<LATER>(product);
#pragma unroll
    for (int i = 0; i < TILES; ++i) {
      const Fragment<float> x = {product[i][0], product[i][1], product[i][2], product[i][3]};
      sums[i].add((part ? sign : 1) / Stored::SCALE, part ? x.times_i() : x);
    }
  }

  // z -= V T V^H z for three strips. One is split while the one before it is multiplied.
  template <bool>
  INLINE void reflect(Fragment<float>* z) const {
    Fragment<float> dots[SIDE] = {}, weighted[SIDE] = {};
    float narrow[STRIPS][PARTS][SIDE][4], wide[LENGTH][4];
#pragma unroll
    for (int strip = 0; strip < STRIPS; ++strip) {
      const SplitStrip own(z + SIDE * strip);
#pragma unroll
      for (int part = 0; part < PARTS; ++part)
        own.template start<false>(narrow[strip][part], v[part], SIDE * strip);
#pragma unroll
      for (int part = 0; part < PARTS && strip > 0; ++part)
        add<PARTS>(dots, narrow[strip - 1][part], part, -1);
    }
#pragma unroll
    for (int part = 0; part < PARTS; ++part) add<0>(dots, narrow[STRIPS - 1][part], part, -1);
    const SplitStrip of_dots(dots);
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
      of_dots.template start<false>(narrow[0][part], t[part], 0);
#pragma unroll
    for (int part = 0; part < PARTS; ++part) add<0>(weighted, narrow[0][part], part, 1);
    const SplitStrip weights(weighted);
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      weights.template start<true>(wide, v[part], 0);
      add<0>(z, wide, part, 1);
    }
  }
};
