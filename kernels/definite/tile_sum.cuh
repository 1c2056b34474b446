// A block holds a tile of 64 x 64 in its registers, and subtracts products from it. Each product is
// left^H right or left^T right, for two *strips* of 8 rows in shared memory.
//
//                warp 0    warp 1    warp 2    warp 3     A thread holds two neighbouring reals
//              ┌─────────┬─────────┬─────────┬─────────┐  of two rows of every strip: two real
//     strip 0  │ 8 x 16  │         │         │         │  columns, or one complex column. So a
//     strip 1  │         │         │         │         │  complex tile takes eight warps, and no
//        …     │         │         │         │         │  more registers than a real one.
//
// To the tensor cores, a warp's part of a strip is a transposed result of 16 x 8.
#pragma once
#include "definite/dataflow.cuh"

constexpr int STRIPS = TILE_SIDE / STRIP_ROWS;
template <class T>
constexpr int OWN_COLUMNS = IS_COMPLEX<T> ? 1 : 2;
template <class T>
constexpr int TILE_THREADS = 4 * TILE_SIDE / OWN_COLUMNS<T>;

// In shared memory. The spare entries spread the rows that a warp reads together over the banks.
template <class T>
struct alignas(16) Strip {
  using Pair = Complex<RealOf<T>>;  // the two reals that a thread holds of a row
  T entries[STRIP_ROWS][TILE_SIDE + OWN_COLUMNS<T>];

  INLINE T* operator[](int row) { return entries[row]; }
  INLINE const T* operator[](int row) const { return entries[row]; }
  INLINE Pair& own_pair(int row) { return reinterpret_cast<Pair*>(entries[row])[threadIdx.x / 4]; }

  // Starts to copy the rows of x from `top` on. Neighbouring threads follow its unit stride.
  // With UPPER, zeros take the place of what lies below the diagonal, which may be unset.
  template <bool ALONG_ROWS, bool UPPER = false>
  INLINE void fetch(Patch<T> x, int top) {
    constexpr int RUN = ALONG_ROWS ? TILE_SIDE : STRIP_ROWS, RUNS = TILE_THREADS<T> / RUN;
#pragma unroll
    for (int m = 0; m < STRIP_ROWS * TILE_SIDE / TILE_THREADS<T>; ++m) {
      const int within = threadIdx.x % RUN, run = threadIdx.x / RUN + m * RUNS;
      const int i = ALONG_ROWS ? run : within, j = ALONG_ROWS ? within : run;
      const bool is_read = x.holds(top + i, j) && (!UPPER || j >= top + i);
      start_copy_if(is_read, &entries[i][j], x.at(top + i, j));
    }
  }
};

template <class T>
struct TileSum {
  using Real = RealOf<T>;
  using Pair = typename Strip<T>::Pair;
  static constexpr int OWN = OWN_COLUMNS<T>;

  Real sums[STRIPS][4];  // the first real of both rows, and then the second
  int height;            // the rows that count in this warp's columns

  static INLINE int own_row() { return threadIdx.x % 4 * 2; }

  // Calls visit(i, j, entry), which may change the entry.
  template <class Visit>
  INLINE void for_each(Visit visit) {
#pragma unroll
    for (int m = 0; m < 2 * OWN * STRIPS; ++m) {
      const int strip = m / (2 * OWN), row = m / OWN % 2, column = m % OWN;
      Real* const own = sums[strip] + 2 * column + row;
      T x = own[0];
      if constexpr (IS_COMPLEX<T>) x.im = own[2];
      visit(STRIP_ROWS * strip + own_row() + row, threadIdx.x / 4 * OWN + column, x);
      if constexpr (IS_COMPLEX<T>) own[2] = x.im;
      own[0] = real(x);
    }
  }

  // If only the `upper` triangle counts, the rest of the tile may hold anything.
  template <class Entry>
  INLINE void start(int rows, int columns, bool upper, Entry entry) {
    const int width = 8 * OWN, left = from_lane_zero(warp_index()) * width;
    height = left >= columns ? 0 : upper ? min(rows, left + width) : rows;
#pragma unroll
    for (int m = 0; m < 4 * STRIPS; ++m) sums[m / 4][m % 4] = 0;
    for_each([&](int i, int j, T& x) { x = entry(i, j); });
  }
  INLINE void start(Patch<T> tile, bool upper = false) {
    start(tile.rows, tile.columns, upper, tile);
  }

  INLINE void copy_strip(int strip, Strip<T>& out) const {
#pragma unroll
    for (int m = 0; m < 2 * STRIPS; ++m)
      if (m / 2 == strip)
        out.own_pair(own_row() + m % 2) = {sums[m / 2][m % 2], sums[m / 2][2 + m % 2]};
  }

  // Takes factor left^H right, or without ADJOINT factor left^T right, from the strips from `first`
  // on. A warp reads only its own columns of `right`.
  template <bool ADJOINT>
  INLINE void subtract(const Strip<T>& left, Strip<T>& right, int first = 0, Real factor = 1) {
    const auto negated = [&](int row) {
      return each_part(right.own_pair(row), [=](Real x) { return multiply_no_ftz(x, -factor); });
    };
    if constexpr (sizeof(Real) == 8) {
      // The lanes of a quad bring two terms each.
      const int k = own_row();
      const Pair x[] = {negated(k), negated(k + 1)};
      for_each_strip(first, [&](Real(&sum)[4], int top) {
        const T l[] = {left[k][top + lane_index() / 4], left[k + 1][top + lane_index() / 4]};
        if constexpr (IS_COMPLEX<T>) {
#pragma unroll
          for (int m = 0; m < 2; ++m) {
            const Pair y = ADJOINT ? Pair(x[m].im, -x[m].re) : Pair(-x[m].im, x[m].re);
            multiply_add_16x8x8(sum, {x[m].re, x[m].im, y.re, y.im}, {l[m].re, l[m].im});
          }
        } else {
          multiply_add_16x8x8(sum, {x[0].re, x[0].im, x[1].re, x[1].im}, l);
        }
      });
    } else {
#pragma unroll 2
      for (int k = 0; k < STRIP_ROWS; ++k) {
        const Pair x = negated(k);
        for_each_strip(first, [&](Real(&sum)[4], int top) {
          using Rows = struct alignas(8) {
            T entries[2];
          };
          const Rows l = *reinterpret_cast<const Rows*>(left[k] + top + own_row());
#pragma unroll
          for (int m = 0; m < 2; ++m) {
            Pair own(sum[m], sum[2 + m]);
            if constexpr (IS_COMPLEX<T>)
              own = fma_no_ftz(ADJOINT ? conj(l.entries[m]) : l.entries[m], x, own);
            else
              own = {fma_no_ftz(l.entries[m], x.re, own.re),
                     fma_no_ftz(l.entries[m], x.im, own.im)};
            sum[m] = own.re, sum[2 + m] = own.im;
          }
        });
      }
    }
  }

 private:
  // The height is tested only twice, so that the loads of several strips can go out together.
  template <class Visit>
  INLINE void for_each_strip(int first, Visit visit) {
#pragma unroll
    for (int strip = 0; strip < STRIPS; ++strip) {
      if (strip % (STRIPS / 2) == 0 && strip * STRIP_ROWS >= height) break;
      if (strip >= first) visit(sums[strip], strip * STRIP_ROWS);
    }
  }
};
