// How a team of blocks shares out the lower triangle of a matrix, and what they tell each other.
//
// The team's threads form one grid, which is laid over the matrix again and again. A thread holds
// the entry that it covers in each copy on or below the diagonal, so its tile is a triangle too.
// Here a grid of 2 x 4 threads holds a matrix of order 12, and thread (0, 1) the entries marked x:
//
//     . x . .                     The copies of the grid that cover four rows and columns make a
//     . . . .                     square *patch*. A patch on the diagonal is held whole. An entry
//     . x . .                     of any other patch also stands for its mirror image.
//     . . . .
//     . x . . | . x . .           A block is a rectangle of the grid, so it has entries in only
//     . . . . | . . . .           some of the matrix's rows and columns. In shared memory it keeps
//     . x . . | . x . .           one *slot* for each of those rows and columns, which holds the
//     . . . . | . . . .           matching entry of a vector such as x.
//     . x . . | . x . . | . x . .
//     . . . . | . . . . | . . . .     Apart from its slots, each block *owns* OWNED consecutive
//     . x . . | . x . . | . x . .     indices, for which it computes the entries of those vectors.
//     . . . . | . . . . | . . . .
#pragma once
#include "tridiag/householder.cuh"

template <int DOWN_, int ACROSS_, int BLOCKS_DOWN_, int BLOCKS_ACROSS_, int COLUMNS_,
          int HELD_ROWS_>
struct TriangleTeam {
  static constexpr int DOWN = DOWN_, ACROSS = ACROSS_, COLUMNS = COLUMNS_;
  static constexpr int BLOCKS_DOWN = BLOCKS_DOWN_, BLOCKS_ACROSS = BLOCKS_ACROSS_;
  static constexpr int HELD_ROWS = HELD_ROWS_;  // of a tile, in registers
  static constexpr int THREADS = DOWN * ACROSS, WARPS = THREADS / 32;
  static constexpr int BLOCKS = BLOCKS_DOWN * BLOCKS_ACROSS;
  static constexpr int ROW_STEP = BLOCKS_DOWN * DOWN, PATCH = BLOCKS_ACROSS * ACROSS;
  static constexpr int PATCH_ROWS = PATCH / ROW_STEP;  // of one thread
  static constexpr int ROWS = PATCH_ROWS * COLUMNS, WIDTH = PATCH * COLUMNS;
  static constexpr int ROW_SLOTS = ROWS * DOWN, COLUMN_SLOTS = COLUMNS * ACROSS;
  static constexpr int OWNED = WIDTH / BLOCKS;
  static constexpr int SOURCES = BLOCKS_ACROSS + BLOCKS_DOWN;  // slots that one index has in all
  static constexpr int INDICES = WIDTH, SLOTS = ROW_SLOTS + COLUMN_SLOTS, BROADCASTS = 1;
  // Tiles that have moved find zeros a little past the last slot of either kind.
  static constexpr int PADDED_ROWS = (COLUMNS + 2) * PATCH_ROWS * DOWN;
  static constexpr int PADDED_COLUMNS = (COLUMNS + 2) * ACROSS;
  static constexpr int FIRST_COLUMN = BLOCKS > 1 ? PADDED_ROWS : 0;  // one block has them twice
  static constexpr int PADDED_SLOTS = FIRST_COLUMN + PADDED_COLUMNS;
  static_assert(PATCH % ROW_STEP == 0 && WIDTH % (2 * BLOCKS) == 0 && DOWN % 4 + ACROSS % 8 == 0);

  // A block's share of the numbers that every owner needs for a step. v and w are those of the
  // update that the tiles have yet to take. `alpha` and `head_update` count in the block that owns
  // the head, and `head_c` in the block that holds the head's diagonal entry.
  template <class T>
  struct alignas(16) Dots {
    Update<T> along, head_update;  // x^H v and x^H w; the head's entries of v and w
    T head_y, alpha;
    RealOf<T> xx, xy, head_c;
  };

  static INLINE unsigned rank() { return blockIdx.x % BLOCKS; }
  static INLINE unsigned block_down() { return rank() / BLOCKS_ACROSS; }
  static INLINE unsigned block_across() { return rank() % BLOCKS_ACROSS; }

  // A warp is 4 x 8 threads, in an order in which lanes that read the same operand share a load.
  static INLINE unsigned down() {
    return threadIdx.x / (4 * ACROSS) * 4 + (threadIdx.x >> 1 & 1) + (threadIdx.x >> 2 & 2);
  }
  static INLINE unsigned across() {
    return threadIdx.x / 32 % (ACROSS / 8) * 8 + (threadIdx.x & 1) + (threadIdx.x >> 1 & 2) +
           (threadIdx.x >> 2 & 4);
  }

  // The tiles move up and left as the matrix shrinks. A place counts from the first index that they
  // still hold, `left`, and the indices before that one wrap round to the end.
  static INLINE unsigned place_of(unsigned index, unsigned left) {
    return index < left ? index - left + WIDTH : index - left;
  }
  static INLINE unsigned index_at(unsigned place, unsigned left) {
    return place + left < WIDTH ? place + left : place + left - WIDTH;
  }
  static INLINE unsigned row_place(unsigned i) {
    return i / DOWN * ROW_STEP + block_down() * DOWN + i % DOWN;
  }
  static INLINE unsigned column_place(unsigned i) {
    return i / ACROSS * PATCH + block_across() * ACROSS + i % ACROSS;
  }
  static INLINE unsigned row_slot(unsigned index) { return index / ROW_STEP * DOWN + index % DOWN; }
  static INLINE unsigned column_slot(unsigned index) {
    return index / PATCH * ACROSS + index % ACROSS;
  }
  static INLINE unsigned blocks_down_to(unsigned place) { return place % ROW_STEP / DOWN; }
  static INLINE unsigned blocks_across_to(unsigned place) { return place % PATCH / ACROSS; }

  // A block receives what is published for its rows, and then for its columns.
  static INLINE unsigned slot_index(unsigned i) {
    return i < ROW_SLOTS ? row_place(i) : column_place(i - ROW_SLOTS);
  }
  static INLINE unsigned padded_slot(unsigned i) {
    return i < ROW_SLOTS ? i : i - ROW_SLOTS + FIRST_COLUMN;
  }
  template <class F>
  static INLINE void for_each_reader(unsigned index, F f) {
#pragma unroll
    for (int b = 0; b < BLOCKS_ACROSS; ++b)
      f(blocks_down_to(index) * BLOCKS_ACROSS + b, row_slot(index));
#pragma unroll
    for (int b = 0; b < BLOCKS_DOWN; ++b)
      f(b * BLOCKS_ACROSS + blocks_across_to(index), FIRST_COLUMN + column_slot(index));
  }

  template <class Slot>
  static INLINE void clear_padding(Slot* slots) {
    for (int i = ROW_SLOTS + threadIdx.x; i < PADDED_ROWS; i += THREADS) slots[i] = {};
    for (int i = COLUMN_SLOTS + threadIdx.x; i < PADDED_COLUMNS && FIRST_COLUMN; i += THREADS)
      slots[FIRST_COLUMN + i] = {};
  }
};
