// Blocked triangular algorithms in one launch. A block of threads takes one tile of 64 x 64, and
// waits only for the tiles that it reads.
//
// A launch for each step would leave the card idle during every diagonal tile. Here the tiles
// further down meanwhile add up the products that are ready. A block learns its tile by drawing a
// *ticket* from an atomic counter. Tickets go through the tiles row by row, so a block only ever
// waits for blocks that are already running.
#pragma once
#include "common/collectives.cuh"
#include "common/views.cuh"

using namespace shapes::Definite;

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
    __syncthreads();
    if (counter && threadIdx.x == 0) increment_release(counter);
  }
};

// The tile of this block. All matrices of a group take a tile before any takes the next.
struct Ticket {
  Counters counters;
  int matrix, row, place;

  INLINE Ticket(Counters counters, unsigned& shared) : counters(counters) {
    if (threadIdx.x == 0) shared = counters.values ? atomicAdd(counters.values, 1u) : blockIdx.x;
    __syncthreads();
    unsigned number = from_lane_zero(shared);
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

// Some rows and columns of a matrix, with zeros around them. Either stride may be negative.
template <class T>
struct Patch {
  T* data;
  int down, across, rows, columns;

  static INLINE Patch of(RowMajor<T> x, int matrix, int rows, int columns) {
    return {&x(matrix, 0, 0), int(x.row_stride), 1, rows, columns};
  }
  INLINE bool holds(int i, int j) const { return i < rows && j < columns; }
  INLINE T* at(int i, int j) const { return data + (i * down + j * across); }
  INLINE T operator()(int i, int j) const { return holds(i, j) ? *at(i, j) : T(0); }
  INLINE void set(int i, int j, T x) const {
    if (holds(i, j)) *at(i, j) = x;
  }

  template <int SIDE = TILE_SIDE>
  INLINE Patch tile(int i, int j) const {
    T* const first = data + SIDE * (Offset(i) * down + Offset(j) * across);
    return {first, down, across, min(SIDE, rows - i * SIDE), min(SIDE, columns - j * SIDE)};
  }
  INLINE Patch column_of_tiles(int j) const {
    const Patch top = tile(0, j);
    return {top.data, down, across, rows, top.columns};
  }
  INLINE Patch transposed() const { return {data, across, down, columns, rows}; }
  INLINE Patch upside_down() const {
    return {data + Offset(rows - 1) * down, -down, across, rows, columns};
  }
};
