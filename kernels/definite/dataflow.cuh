// Blocked triangular algorithms in one launch: a warp to each tile of 32 x 32, which waits only for
// the tiles that it reads.
//
// A launch for each step would leave the card idle during every diagonal tile. Here the tiles
// further down meanwhile add up the products that are ready. Warps draw tickets row by row, so a
// tile that is waited for has always started.
#pragma once
#include "common/views.cuh"
#include "definite/triangles.cuh"

// Each column of tiles counts how many are done, from the top. Null if no tile reads another.
struct Counters {
  unsigned* values;  // the tickets, and then the columns', all COUNTER_STRIDE apart
  Offset batch, rows, columns;
  Offset group;  // matrices that are worked on together, so that they stay in L2
};

// The progress of one column of tiles.
struct Progress {
  unsigned* counter;
  int known = 0;

  INLINE void await(int tiles) {
    if (known >= tiles) return;
    poll([&] { return (known = load_acquire(counter)) >= tiles; });
    known = -group_max<32>(-known);  // what every lane has seen
  }
  INLINE void advance() const {
    __syncwarp();
    if (counter && lane_index() == 0) increment_release(counter);
  }
};

// The tile of this warp. All matrices of a group take a tile before any takes the next.
struct Ticket {
  Counters counters;
  int matrix, row, place;

  INLINE explicit Ticket(Counters counters) : counters(counters) {
    unsigned number = blockIdx.x;
    if (counters.values && lane_index() == 0) number = atomicAdd(counters.values, 1u);
    number = from_lane_zero(number);
    const unsigned columns = counters.columns, each = counters.rows * columns;
    const unsigned first = number / (each * unsigned(counters.group)) * counters.group;
    const unsigned count = min(counters.group, counters.batch - first);
    number -= first * each;
    matrix = first + number % count;
    place = number / count % columns, row = number / count / columns;
  }
  INLINE Progress column(int index) const {
    const Offset own = (1 + matrix * counters.columns + index) * COUNTER_STRIDE;
    return {counters.values ? counters.values + own : nullptr};
  }
};

// Up to 32 x 32 entries of a matrix, with zeros around them.
template <class T>
struct Patch {
  T* data;
  int stride, rows, columns;

  INLINE bool holds(int i, int j) const { return i < rows && j < columns; }
  INLINE T operator()(int i, int j) const { return holds(i, j) ? data[i * stride + j] : T(0); }
  INLINE void set(int i, int j, T x) const {
    if (holds(i, j)) data[i * stride + j] = x;
  }
  INLINE void prefetch() const {
#pragma unroll
    for (int j = 0; j < BLOCK; j += 128 / sizeof(T))
      if (holds(lane_index(), j)) prefetch_to_l2(data + lane_index() * stride + j);
  }

  template <bool ADJOINT>
  INLINE void as_triangle(Square<T>& u) const {
    load_triangle<ADJOINT>(u, rows, data, stride);
  }
  INLINE void fill_from(const Square<T>& square) const {
    const int j = lane_index();
    Column<T> own;
    fill_column(own, BLOCK, [&](int i) { return square[i][j]; });
    store_column(own, j < columns ? rows : 0, data + j, stride);
  }
};

// One matrix, by tiles.
template <class T>
struct Patches {
  RowMajor<T> x;
  int matrix, rows, columns;

  INLINE Patch<T> operator()(int i, int j) const {
    return {&x(matrix, i * BLOCK, j * BLOCK), int(x.row_stride), min(BLOCK, rows - i * BLOCK),
            min(BLOCK, columns - j * BLOCK)};
  }
};

// A tile less products of others. subtract<ADJOINT>(left, right, factor) takes factor left^H right
// from it, or without ADJOINT factor left right. `for_each` calls visit(i, j, entry), which may
// change the entry.
template <class T, bool ON_TENSOR_CORES = sizeof(RealOf<T>) == 8>
struct TileSum;

// A lane sums one column, and both factors pass through shared memory.
template <class T>
struct TileSum<T, false> {
  struct Scratch {
    Square<T> square;
    alignas(16) T left[BLOCK][BLOCK + 16 / sizeof(T)];
  };
  Scratch& scratch;
  Column<T> own;

  template <class Entry>
  INLINE void start(Entry entry) {
    fill_column(own, BLOCK, [&](int i) { return entry(i, lane_index()); });
  }

  template <bool ADJOINT>
  INLINE void subtract(Patch<T> left, Patch<T> right, float factor = 1) {
    const int lane = lane_index();
    constexpr int IN_FLIGHT = 64 / sizeof(T);
    __syncwarp();
#pragma unroll 1
    for (int first = 0; first < BLOCK; first += IN_FLIGHT) {
      T x[IN_FLIGHT], y[IN_FLIGHT];
#pragma unroll
      for (int m = 0; m < IN_FLIGHT; ++m)
        x[m] = left(first + m, lane), y[m] = right(first + m, lane);
#pragma unroll
      for (int m = 0, i = first; m < IN_FLIGHT; ++m, ++i) {
        (ADJOINT ? scratch.left[i][lane] : scratch.left[lane][i]) =
            -factor * (ADJOINT ? conj(x[m]) : x[m]);
        scratch.square[i][lane] = y[m];
      }
    }
    __syncwarp();
#pragma unroll 4
    for (int k = 0; k < BLOCK; ++k)
#pragma unroll
      for (int i = 0; i < BLOCK; ++i)
        own[i] = fma_no_ftz(scratch.left[k][i], scratch.square[k][lane], own[i]);
  }

  template <class Visit>
  INLINE void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < BLOCK; ++i) visit(i, lane_index(), own[i]);
  }
};

// The factors go from global memory straight into the fragments of `multiply_add_16x8x8`.
template <class T>
struct TileSum<T, true> {
  struct Scratch {
    Square<T> square;
  };
  static constexpr int PARTS = 1 + IS_COMPLEX<T>;
  Scratch& scratch;
  double sums[PARTS][2][4][4];

  // Calls visit(i, j, down, across, c) for sums[.][down][across][c].
  template <class Visit>
  static INLINE void for_each_place(Visit visit) {
    const int g = lane_index() / 4, t = lane_index() % 4;
#pragma unroll
    for (int m = 0; m < 32; ++m) {
      const int down = m / 16, across = m / 4 % 4, c = m % 4;
      visit(16 * down + 8 * (c / 2) + g, 8 * across + 2 * t + c % 2, down, across, c);
    }
  }

  template <class Entry>
  INLINE void start(Entry entry) {
    for_each_place([&](int i, int j, int down, int across, int c) {
      const T x = entry(i, j);
      sums[PARTS - 1][down][across][c] = imag(x), sums[0][down][across][c] = real(x);
    });
  }

  template <bool ADJOINT>
  INLINE void subtract(Patch<T> left, Patch<T> right, double factor = 1) {
    constexpr int IN_FLIGHT = 2 / PARTS;  // steps of 8 terms whose loads go out together
    const int g = lane_index() / 4, t = lane_index() % 4;
#pragma unroll 1
    for (int first = 0; first < BLOCK; first += 8 * IN_FLIGHT) {
      double a[IN_FLIGHT][PARTS][2][4], b[IN_FLIGHT][PARTS][4][2];
#pragma unroll
      for (int m = 0; m < 8 * IN_FLIGHT; ++m) {
        const int step = m / 8, own = m % 8, k = first + 8 * step + t;
        const int i = 16 * (own / 4) + 8 * (own % 2) + g, term = k + 4 * (own / 2 % 2);
        const T x = ADJOINT ? conj(left(term, i)) : left(i, term);
        const T y = right(k + 4 * (own % 2), 8 * (own / 2) + g);
        a[step][PARTS - 1][own / 4][own % 4] = -factor * imag(x);
        a[step][0][own / 4][own % 4] = -factor * real(x);
        b[step][PARTS - 1][own / 2][own % 2] = imag(y);
        b[step][0][own / 2][own % 2] = real(y);
      }
#pragma unroll
      for (int m = 0; m < 8 * IN_FLIGHT; ++m) add_product(a[m / 8], b[m / 8], m % 2, m / 2 % 4);
    }
  }

  INLINE void add_product(const double (&a)[PARTS][2][4], const double (&b)[PARTS][4][2], int down,
                          int across) {
    multiply_add_16x8x8(sums[0][down][across], a[0][down], b[0][across]);
    if constexpr (IS_COMPLEX<T>) {
      const double negated[] = {-b[1][across][0], -b[1][across][1]};
      multiply_add_16x8x8(sums[1][down][across], a[0][down], b[1][across]);
      multiply_add_16x8x8(sums[0][down][across], a[1][down], negated);
      multiply_add_16x8x8(sums[1][down][across], a[1][down], b[0][across]);
    }
  }

  template <class Visit>
  INLINE void for_each(Visit visit) {
    for_each_place([&](int i, int j, int down, int across, int c) {
      T x = sums[0][down][across][c];
      if constexpr (IS_COMPLEX<T>) x.im = sums[1][down][across][c];
      visit(i, j, x);
      sums[PARTS - 1][down][across][c] = imag(x), sums[0][down][across][c] = real(x);
    });
  }
};

// A warp's shared memory and its sum, and how a tile is finished.
template <class T>
struct TileWork {
  struct Shared {
    Square<T> triangle;
    typename TileSum<T>::Scratch scratch;
  };
  Shared& shared = static_shared<Shared>();
  TileSum<T> sum = {shared.scratch};

  INLINE Square<T>& as_square() {
    Square<T>& square = shared.scratch.square;
    __syncwarp();
    sum.for_each([&](int i, int j, T x) { square[i][j] = x; });
    __syncwarp();
    return square;
  }

  // Stores U^-H or U^-1 times the sum, once `load_triangle` has brought U.
  template <bool ADJOINT>
  INLINE void solve_into(Patch<T> out) {
    const Square<T>& square = as_square();
    const auto row = [&](int k) { return ADJOINT ? k : out.rows - 1 - k; };
    Column<T> own;
    fill_column(own, out.rows, [&](int k) { return square[row(k)][lane_index()]; });
    substitute(shared.triangle, out.rows, own,
               [&](int k, T x) { out.set(row(k), lane_index(), x); });
  }
};

// Warps that share a multiprocessor, which bounds their registers.
template <class T>
constexpr int TILE_SHARING = sizeof(T) == 16 ? 6 : 12;
