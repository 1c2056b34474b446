// Products on the tensor cores, for operands that come in 16-byte vectors. A *term* is one index of
// the product's inner dimension.
//
// The terms may be summed in any order, so a vector that a lane has loaded serves as its mma
// fragment with no shuffle. A *step* of the product takes 8 vectors of terms: two from each of the
// four lanes that share a row. A warp holds two mma tiles of 16 rows of the left operand in
// registers. All warps share TILES tiles of 8 columns of the right operand, in shared memory.
#pragma once
#include "common/collectives.cuh"

template <class Real, int TILES>
using Sums = Real[2][TILES][4];

template <class Real>
struct Fragments;

// A number is split into two float16: see tridiag/split.py. It must be scaled below 2^16
// beforehand, and its bits below 2^-24 are lost. A block's four warps multiply together.
template <>
struct Fragments<float> {
  static constexpr float UNIT_SCALE = 0x1p12f;  // for numbers of at most 4, with room to spare
  static constexpr bool IN_STEP = true;         // whether all warps must take the same steps

  static INLINE void split(const float* pair, unsigned& high, unsigned& low) {
    high = pack_halves(pair[0], pair[1]);
    low = pack_halves(pair[0] - first_half(high), pair[1] - second_half(high));
  }

  struct Left {
    unsigned high[2][4], low[2][4];

    INLINE void set(int second, Vector<float> upper, Vector<float> lower) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        split((i % 2 ? lower : upper).entries + i / 2 * 2, high[second][i], low[second][i]);
    }
  };

  template <int TILES>
  struct Right {
    HalfTile tiles[4 * TILES];  // the high halves of both vectors, then the low ones

    struct Place {
      unsigned* words;

      // That many tiles and vectors further on.
      INLINE void set(int tile, Vector<float> terms, int second = 0) const {
        unsigned* high = words + 64 * (second * TILES + tile);
#pragma unroll
        for (int i = 0; i < 2; ++i)
          split(terms.entries + 2 * i, high[32 * i], high[32 * (4 * TILES + i)]);
      }
    };
    INLINE Place place(int second, int tile, int lane) {
      return {reinterpret_cast<unsigned*>(this) + (64 * (second * TILES + tile) + lane)};
    }
  };

  // The tensor core truncates its sums, so every step is a run, with its small parts first.
  template <bool IN_RUNS, int TILES>
  static INLINE void multiply_add(Sums<float, TILES>& sums, const Left (&a)[2],
                                  const Right<TILES>& b) {
    float step[8][4];
#pragma unroll
    for (int first = 0; first < TILES; first += 8)
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const HalfTile* high[] = {b.tiles + first, b.tiles + TILES + first};
        const HalfTile* low[] = {high[0] + 2 * TILES, high[1] + 2 * TILES};
        sum_six_64x64x16(
            step,
            {a[i].low[0], a[i].high[0], a[i].low[1], a[i].high[1], a[i].high[0], a[i].high[1]},
            {high[0], low[0], high[1], low[1], high[0], high[1]});
#pragma unroll
        for (int k = 0; k < 32; ++k) sums[i][first + k / 4][k % 4] += step[k / 4][k % 4];
      }
  }
};

template <>
struct Fragments<double> {
  static constexpr double UNIT_SCALE = 1;
  static constexpr bool IN_STEP = false;

  struct Left {
    double entries[2][4];

    INLINE void set(int second, Vector<double> upper, Vector<double> lower) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        entries[second][i] = renewed((i % 2 ? lower : upper).entries[i / 2]);
    }
  };

  template <int TILES>
  struct Right {
    Vector<double> vectors[TILES][2][32];

    struct Place {
      Vector<double>* vectors;

      INLINE void set(int tile, Vector<double> terms, int second = 0) const {
        vectors[32 * (2 * tile + second)] = terms;
      }
    };
    INLINE Place place(int second, int tile, int lane) {
      return {reinterpret_cast<Vector<double>*>(this) + (32 * (2 * tile + second) + lane)};
    }
  };

  // IN_RUNS, a step is a run of tridiag/runs.py.
  template <bool IN_RUNS, int TILES>
  static INLINE void multiply_add(Sums<double, TILES>& sums, const Left (&a)[2],
                                  const Right<TILES>& b) {
#pragma unroll
    for (int tile = 0; tile < TILES; ++tile) {
      const Vector<double> right[] = {b.vectors[tile][0][lane_index()],
                                      b.vectors[tile][1][lane_index()]};
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        double step[4] = {};
#pragma unroll
        for (int second = 0; second < 2; ++second)
          multiply_add_16x8x8(IN_RUNS ? step : sums[i][tile], a[i].entries[second],
                              right[second].entries);
#pragma unroll
        for (int k = 0; k < 4 && IN_RUNS; ++k) sums[i][tile][k] += step[k];
      }
    }
  }
};
