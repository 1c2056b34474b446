// The main loop of a TileProduct of 64 columns in double precision, for the products with the
// trailing matrix in a reduction to band form.
//
// These operands need no scaling or splitting. The block therefore copies both into a ring buffer
// of STAGES steps in shared memory, and each warp multiplies straight from there. The instruction
// is the mma with 4 terms. It takes the entries of a real right operand in the registers that they
// were loaded to, so a warp spends no time on moves between its products.
#pragma once
#include "common/tile_product.cuh"

// One step of an operand with OUTER rows or columns. Its rows run ALONG_TERMS or across them.
template <class T, int OUTER, bool ALONG_TERMS>
struct Stage {
  static constexpr int LENGTH = Vector<T>::LENGTH, TERMS = STEP_VECTORS * LENGTH;
  static constexpr int HEIGHT = ALONG_TERMS ? OUTER : TERMS;
  static constexpr int WIDTH = ALONG_TERMS ? STEP_VECTORS : OUTER / LENGTH;  // vectors

  using Layout = StepLayout<LENGTH, WIDTH, ALONG_TERMS>;

  Vector<T> vectors[Layout::start_of(HEIGHT)];

  // Past the edges of x there are zeros.
  INLINE void fetch(Rows<T> x, bool aligned) {
    constexpr int DOWN = PRODUCT_THREADS / WIDTH;
    const unsigned first = threadIdx.x / WIDTH, vector = threadIdx.x % WIDTH;
    x = x.from(first, vector * LENGTH);
    const auto to = [&](int i) { return Layout::at(vectors, first, vector, i); };
    const int rows = x.columns > 0 ? x.rows : 0;
    const T* from = x.data;
    if (aligned) {
#pragma unroll
      for (int i = 0; i < HEIGHT; i += DOWN, from += DOWN * Offset(x.stride))
        start_copy_if(i < rows, to(i), reinterpret_cast<const Vector<T>*>(from));
    } else {
#pragma unroll
      for (int i = 0; i < HEIGHT; i += DOWN, from += DOWN * Offset(x.stride))
#pragma unroll
        for (int k = 0; k < LENGTH; ++k)
          start_copy_if(i < rows && k < x.columns, to(i)->entries + k, from + k);
    }
  }

  // The lane's term `k` of its first or second vector, in its j-th row or column from `first` on.
  INLINE T term(int first, int j, int second, int k) const {
    const unsigned t = threadIdx.x % 4;
    if constexpr (ALONG_TERMS) {
      const Vector<T>* own = Layout::at(vectors, first + own_vector() * LENGTH, t, spread<T>(0, j));
      const Vector<T> terms = own[4 * second];
      return terms.entries[k];
    } else {
      const Vector<T>* own =
          Layout::at(vectors, t * LENGTH, first / LENGTH + own_vector(), 4 * second * LENGTH + k);
      const Vector<T> across = own[j / LENGTH * 8];
      return across.entries[j % LENGTH];
    }
  }
};

// For x^H y or, if y is ADJOINT, for x^H y^H. Then any step may take x in place of x^H, so that
// one triangle of a Hermitian x serves for the whole.
template <class T, bool ADJOINT>
struct Ring {
  using Product = TileProduct<T, 2>;

  union {
    Stage<T, Product::ROWS, false> of_columns;
    Stage<T, Product::ROWS, true> of_rows;
  } left[STAGES];
  Stage<T, Product::COLUMNS, ADJOINT> right[STAGES];

  // By its bit, since an addition would queue for the tensor cores' pipe.
  static INLINE double negated(double x) {
    return bit_cast<double>(bit_cast<Word>(x) ^ Word(1) << 63);
  }

  template <bool OF_ROWS>
  INLINE void multiply_add(Sums<double, 8>& sums, const Stage<T, Product::ROWS, OF_ROWS>& own,
                           int stage) const {
#pragma unroll
    for (int m = 0; m < 4; ++m) {
      const int second = m / 2, k = m % 2;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        double a[2];
        if constexpr (IS_COMPLEX<T>) {
          T x = own.term(Product::warp_row(), i, second, 0);
          if (OF_ROWS) x.im = negated(x.im);
          a[0] = renewed(k == 0 ? x.re : ADJOINT ? negated(x.im) : x.im);
          a[1] = renewed(k == 0 ? negated(x.im) : ADJOINT ? negated(x.re) : x.re);
        } else {
#pragma unroll
          for (int j = 0; j < 2; ++j) {
            a[j] = own.term(Product::warp_row(), 2 * i + j, second, k);
            if (OF_ROWS) a[j] = renewed(a[j]);
          }
        }
#pragma unroll
        for (int tile = 0; tile < 8; ++tile) {
          const T y = right[stage].term(0, tile, second, IS_COMPLEX<T> ? 0 : k);
          multiply_add_16x8x4(sums[i][tile], a, IS_COMPLEX<T> && k ? imag(y) : real(y));
        }
      }
    }
  }

  // The tile's rows start at `top`, y at its columns, and a step at the term start_of(step). It
  // takes x itself if is_plain(term). The ring must be free, and is in use until the next barrier.
  template <class Start, class IsPlain>
  INLINE void add(Product& product, Rows<T> x, int top, Rows<T> y, int steps, Start start_of,
                  IsPlain is_plain) {
    static_assert(sizeof(Ring) <= RING_BYTES);
    const bool aligned = IS_COMPLEX<T> || (x.is_aligned() && y.is_aligned());
    const auto takes_rows = [&](int step) { return ADJOINT && is_plain(start_of(step)); };
    const auto fetch = [&](int step, int stage) {
      if (const int term = start_of(step); step < steps) {
        if (takes_rows(step))
          left[stage].of_rows.fetch(x.from(top, term), aligned);
        else
          left[stage].of_columns.fetch(x.from(term, top), aligned);
        right[stage].fetch(ADJOINT ? y.from(0, term) : y.from(term, 0), aligned);
      }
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
      if (takes_rows(step))
        multiply_add(product.sums, left[stage].of_rows, stage);
      else
        multiply_add(product.sums, left[stage].of_columns, stage);
    }
  }
};
