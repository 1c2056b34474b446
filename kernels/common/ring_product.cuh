// The sums of a TileProduct of two units in double precision, for a left factor x^H.
//
// Such operands need no preparing. The block copies both into a ring of STAGES steps, and each
// warp multiplies straight from there. With four terms to an instruction, no number changes its
// register on the way, and the tensor cores have the warp's time to themselves.
#pragma once
#include "common/tile_product.cuh"

constexpr int STAGES = 3, RING_BYTES = STAGES * 16 * (1024 + 8 + 512 + 64);

// One step of an operand with OUTER rows or columns. Its rows run ALONG_TERMS or across them.
template <class T, int OUTER, bool ALONG_TERMS>
struct Stage {
  static constexpr int LENGTH = Vector<T>::LENGTH, TERMS = STEP_VECTORS * LENGTH;
  static constexpr int HEIGHT = ALONG_TERMS ? OUTER : TERMS;
  static constexpr int WIDTH = ALONG_TERMS ? STEP_VECTORS : OUTER / LENGTH;  // vectors

  // With the gaps, eight lanes that read together meet in no bank.
  static INLINE constexpr int start_of(unsigned row) {
    return row * WIDTH + (ALONG_TERMS ? row / (4 * LENGTH) * 4 : row / LENGTH);
  }

  Vector<T> vectors[start_of(HEIGHT)];

  // Past the edges of x there are zeros.
  INLINE void fetch(Rows<T> x, int step, bool aligned) {
    constexpr int DOWN = PRODUCT_THREADS / WIDTH;
    const unsigned first = threadIdx.x / WIDTH, vector = threadIdx.x % WIDTH;
    x = x.from(first + (ALONG_TERMS ? 0 : step * TERMS),
               vector * LENGTH + (ALONG_TERMS ? step * TERMS : 0));
    Vector<T>* const to = vectors + start_of(first) + vector;
    const int rows = x.columns > 0 ? x.rows : 0;
    const T* from = x.data;
    if (aligned) {
#pragma unroll
      for (int i = 0; i < HEIGHT; i += DOWN, from += DOWN * Offset(x.stride))
        start_copy_if(i < rows, to + start_of(i), reinterpret_cast<const Vector<T>*>(from));
    } else {
#pragma unroll
      for (int i = 0; i < HEIGHT; i += DOWN, from += DOWN * Offset(x.stride))
#pragma unroll
        for (int k = 0; k < LENGTH; ++k)
          start_copy_if(i < rows && k < x.columns, to[start_of(i)].entries + k, from + k);
    }
  }

  // The lane's term `k` of its first or second vector, in its j-th row or column from `first` on.
  INLINE T term(int first, int j, int second, int k) const {
    const unsigned t = threadIdx.x % 4;
    if constexpr (ALONG_TERMS) {
      const Vector<T>* own = vectors + start_of(first + own_vector() * LENGTH) + t;
      const Vector<T> terms = own[start_of(spread<T>(0, j)) + 4 * second];
      return terms.entries[k];
    } else {
      const Vector<T>* own = vectors + start_of(t * LENGTH) + first / LENGTH + own_vector();
      const Vector<T> across = own[start_of(4 * second * LENGTH + k) + j / LENGTH * 8];
      return across.entries[j % LENGTH];
    }
  }
};

// For x^H y, or x^H y^H.
template <class T, bool RIGHT_ADJOINT>
struct Ring {
  using Product = TileProduct<T, 2>;

  Stage<T, Product::ROWS, false> left[STAGES];
  Stage<T, Product::COLUMNS, RIGHT_ADJOINT> right[STAGES];

  // By its bit, since an addition would queue for the tensor cores' pipe.
  static INLINE double negated(double x) {
    return bit_cast<double>(bit_cast<Word>(x) ^ Word(1) << 63);
  }

  INLINE void multiply_add(Sums<double, 8>& sums, int stage) const {
#pragma unroll
    for (int m = 0; m < 4; ++m) {
      const int second = m / 2, k = m % 2;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        double a[2];
        if constexpr (IS_COMPLEX<T>) {
          const T x = left[stage].term(Product::warp_row(), i, second, 0);
          a[0] = k == 0 ? x.re : RIGHT_ADJOINT ? negated(x.im) : x.im;
          a[1] = k == 0 ? negated(x.im) : RIGHT_ADJOINT ? negated(x.re) : x.re;
        } else {
#pragma unroll
          for (int j = 0; j < 2; ++j)
            a[j] = left[stage].term(Product::warp_row(), 2 * i + j, second, k);
        }
#pragma unroll
        for (int tile = 0; tile < 8; ++tile) {
          const T y = right[stage].term(0, tile, second, IS_COMPLEX<T> ? 0 : k);
          multiply_add_16x8x4(sums[i][tile], a, IS_COMPLEX<T> && k ? imag(y) : real(y));
        }
      }
    }
  }

  // x and y start at the tile and at its first term. The ring must be free, and is in use until the
  // next barrier.
  INLINE void add(Product& product, Rows<T> x, Rows<T> y, int steps) {
    static_assert(sizeof(Ring) <= RING_BYTES);
    const bool aligned = IS_COMPLEX<T> || (x.is_aligned() && y.is_aligned());
    const auto fetch = [&](int step, int stage) {
      if (step < steps) left[stage].fetch(x, step, aligned), right[stage].fetch(y, step, aligned);
      end_copy_group();
    };
#pragma unroll 1
    for (int step = 0; step < STAGES - 1; ++step) fetch(step, step);
#pragma unroll 1
    for (int step = 0, stage = 0; step < steps;
         ++step, stage = stage < STAGES - 1 ? stage + 1 : 0) {
      finish_copy_groups<STAGES - 2>();
      __syncthreads();
      fetch(step + STAGES - 1, stage > 0 ? stage - 1 : STAGES - 1);
      multiply_add(product.sums, stage);
    }
  }
};
