// The lower triangle of a matrix under Householder reduction, held on chip by a *team* of blocks.
// Each thread keeps some of the entries as its *tile*: see triangle_team.cuh.
//
// Reducing a column x takes two passes over the tiles. `multiply` forms each thread's parts of
// y = A x, from its tile and from the tile's mirror image. `update` subtracts v w^H + w v^H.
// Between the passes, the thread that *owns* an index adds up that entry of y, and derives its
// entries of v, of w and of the next x (see householder.cuh). triangle_one_block.cuh and
// triangle_many_blocks.cuh arrange those steps for the two kinds of team.
#pragma once
#include "common/collectives.cuh"
#include "tridiag/one_stage/owner_exchange.cuh"
#include "tridiag/one_stage/triangle_team.cuh"
#include "tridiag/one_stage/triangle_tile.cuh"

template <class T, class Team>
struct TilesShared {
  static constexpr int ROW_STRIDE =
      bank_padded(Team::ROW_SLOTS, sizeof(T) == 16 ? 2 : 4, sizeof(T));
  static constexpr int COLUMN_STRIDE =
      bank_padded(Team::COLUMN_SLOTS, sizeof(T) == 4 ? 8 : 4, sizeof(T));

  typename TriangleTile<T, Team>::Shared spilled;
  alignas(16) T row_parts[Team::ACROSS][ROW_STRIDE], column_parts[Team::DOWN][COLUMN_STRIDE];
  alignas(16) T c[Team::ROW_SLOTS];  // the head's column of the tiles
  // The operands of `update`, by slot. Their v is the column x, and their w includes the
  // reflector's scale to make up for that.
  Update<T> updates[Team::PADDED_SLOTS];

  // The sum of all threads' parts: of one slot for Sum = T, and of two for a Pair.
  template <class Sum>
  INLINE Sum row_sum(unsigned slot) const {
    return sum_of<Team::ACROSS>(reinterpret_cast<const Sum*>(row_parts[0] + slot),
                                sizeof row_parts[0] / sizeof(Sum));
  }
  template <class Sum>
  INLINE Sum column_sum(unsigned slot) const {
    return sum_of<Team::DOWN>(reinterpret_cast<const Sum*>(column_parts[0] + slot),
                              sizeof column_parts[0] / sizeof(Sum));
  }
  INLINE RealOf<T> head_c(int head) const {
    return real(c[Team::row_slot(unsigned(head) % Team::PATCH)]);
  }
};

// The columns from `start` on that a kernel reduces, and whether the next one reads both triangles.
struct ColumnRange {
  Offset start, steps, both_triangles;
};

// What the owner of an index knows after a step.
template <class T>
struct Advanced {
  Update<T> update;  // as in TilesShared
  T entry, x;        // of the next column; x is zero down to that column's head
  T v;               // of the step's reflector
};

template <class T, class Team>
struct HeldTriangle {
  using Real = RealOf<T>;
  static constexpr int ROWS = Team::ROWS, COLUMNS = Team::COLUMNS, PATCH_ROWS = Team::PATCH_ROWS;
  static constexpr int DOWN = Team::DOWN, ACROSS = Team::ACROSS;

  TilesShared<T, Team>& shared;
  const ReductionWork<T> matrix;
  const int size;
  int left = 0;  // the first row and column that any tile still holds
  TriangleTile<T, Team> tile = {shared.spilled + threadIdx.x};

  INLINE int row(int r) const {
    return left + Team::block_down() * DOWN + Team::down() + r * Team::ROW_STEP;
  }
  INLINE int column(int c) const {
    return left + Team::block_across() * ACROSS + Team::across() + c * Team::PATCH;
  }

  // What an array of slots holds for this thread's rows and columns.
  template <class Slot>
  struct Operands {
    const Slot *rows, *columns;

    INLINE Slot row(int r) const { return rows[r * DOWN]; }
    INLINE Slot column(int c) const { return columns[c * ACROSS]; }
  };
  template <class Slot>
  INLINE Operands<Slot> operands(const Slot* slots) const {
    return {slots + Team::row_slot(left) + Team::down(),
            slots + Team::FIRST_COLUMN + Team::column_slot(left) + Team::across()};
  }

  // Whether the tiles' rows from r on are all finished. A test stalls the loads after it, so only
  // every other one of the long rows has one.
  INLINE bool ends_at(int r) const {
    return 2 * r >= ROWS && (ROWS - r) % (PATCH_ROWS > 1 ? PATCH_ROWS : 2) == 0 &&
           left + r * Team::ROW_STEP >= size;
  }

  // The last rows first, while the registers are free.
  template <int R = 0>
  INLINE void fetch_rows() {
    if constexpr (R + 1 < ROWS) fetch_rows<R + 1>();
    constexpr int LAST = R / PATCH_ROWS;
    const int i = row(R), j = column(LAST);
    const T* entries = &matrix(i, column(0));
#pragma unroll
    for (int c = 0; c < LAST; ++c) tile.template fetch<R>(c, i < size, entries + c * Team::PATCH);
    tile.template fetch<R>(LAST, max(i, j) < size, &matrix(max(i, j), min(i, j)));
  }

  // Those that were fetched from their mirror images.
  template <int R = 0>
  INLINE void conjugate_upper_entries() {
    T& entry = tile.template at<R>(R / PATCH_ROWS);
    if (row(R) < column(R / PATCH_ROWS)) entry = conj(entry);
    if constexpr (R + 1 < ROWS) conjugate_upper_entries<R + 1>();
  }

  INLINE void load() {
    fetch_rows();
    finish_copies();
    if constexpr (IS_COMPLEX<T>) conjugate_upper_entries();
    Team::clear_padding(shared.updates);
  }

  // Registers cannot be indexed, so the tiles move to keep the head in their first patch.
  template <int R = 0>
  INLINE void drop_first_patches() {
    if constexpr (R + PATCH_ROWS < ROWS) {
      tile.template visit<R + PATCH_ROWS>([&](int c, T entry) {
        if (c > 0) tile.template at<R>(c - 1) = entry;
      });
      drop_first_patches<R + 1>();
    } else {
      left += Team::PATCH;
    }
  }

  // Calls reduce_column(k) for each k. `steps` is at most half the team's width, which bounds how
  // far past that width the tiles read.
  template <class ReduceColumn>
  INLINE void for_each_column(int steps, ReduceColumn reduce_column) {
    for (int k = 0;; drop_first_patches()) {
      const int end = min(steps, left + Team::PATCH - 1);
      for (; k < end; ++k) reduce_column(k);
      if (k == steps) break;
    }
  }

  template <int R = 0>
  INLINE void update_rows(Operands<Update<T>> updates, Update<T> (&columns)[COLUMNS]) {
    constexpr int LAST = R / PATCH_ROWS;
    if (ends_at(R)) return;
    if (R % PATCH_ROWS == 0) columns[LAST] = updates.column(LAST);
    const Update<T> update = updates.row(R);
    tile.template visit<R, true>(
        [&](int c, T& entry) { entry = update.applied(entry, columns[c]); });
    if constexpr (R + 1 < ROWS) update_rows<R + 1>(updates, columns);
  }

  INLINE void update() {
    Update<T> columns[COLUMNS];
    update_rows(operands(shared.updates), columns);
  }

  // One thread's parts of x^H y and of the head's entry of y.
  struct PartialDots {
    Real xy;
    T head_y;
  };

  // What a thread carries from row to row as it multiplies.
  struct Running {
    T x[COLUMNS], mirrored[COLUMNS] = {};
    PartialDots dots = {};
  };

  static INLINE T x_of(T x) { return x; }
  static INLINE T x_of(Published<T> published) { return published.x; }

  template <int R = 0, class Slot>
  INLINE void multiply_rows(Operands<Slot> x, int head, Running& running) {
    constexpr int LAST = R / PATCH_ROWS;
    if (ends_at(R)) return;
    if (R % PATCH_ROWS == 0) running.x[LAST] = x_of(x.column(LAST));
    const T row_x = x_of(x.row(R));
    T sum = 0, whole;
    tile.template visit<R>([&](int c, T entry) {
      whole = fma(entry, running.x[c], sum);
      if (c < LAST) sum = whole, running.mirrored[c] = fma(conj(entry), row_x, running.mirrored[c]);
    });
    shared.row_parts[Team::across()][R * DOWN + Team::down()] = whole;
    running.dots.xy += inner(row_x, whole + sum);  // the mirror image adds as much again
    if (LAST == 0 && row(R) == head) running.dots.head_y = whole;
    if constexpr (R + 1 < ROWS) multiply_rows<R + 1>(x, head, running);
  }

  template <int R = 0>
  INLINE void share_first_column() {
    shared.c[R * DOWN + Team::down()] = tile.template at<R>(0);
    if constexpr (R + 1 < ROWS) share_first_column<R + 1>();
  }

  INLINE void share_head_column(int head) {
    if (column(0) == head) share_first_column();
  }

  // Leaves each thread's parts of y in shared memory. x goes by slots.
  template <class Slot>
  INLINE PartialDots multiply(const Slot* x, int head) {
    Running running;
    multiply_rows(operands(x), head, running);
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      shared.column_parts[Team::down()][c * ACROSS + Team::across()] = running.mirrored[c];
    if (column(0) == head) running.dots.head_y = running.dots.head_y + running.mirrored[0];
    return running.dots;
  }

  // Step k for the owner of index i, which has that `entry` of column k.
  INLINE Advanced<T> advance(const Step<T>& step, int k, int i, T entry, Products<T> sums) const {
    const int head = k + 1;
    const Products<T> products = head <= i && i < size ? sums : Products<T>{0, 0};
    const T x = i > head ? entry : T(0);
    const Update<T> update = step.update(i - head, x, products);
    const T next = step.next_column(update, products);
    return {{x, i > head ? conj(step.reflector.scale) * update.w : T(0)},
            next,
            i > head + 1 ? next : T(0),
            update.v};
  }

  INLINE void store_step(const Step<T>& step, int k, int i, Advanced<T> found) const {
    if (i < size) matrix(k, i) = conj(found.v);
    if (i != k + 1) return;
    matrix.e[k] = step.reflector.beta, matrix.tau[k] = step.reflector.tau;
    matrix.d[i] = real(found.entry);
  }

  // What the owner has before the first step.
  INLINE Advanced<T> begin(int i) const {
    const T entry = i < size ? matrix(i, 0) : T(0);
    if (i == 0) matrix.d[0] = real(entry);
    return {{0, 0}, entry, i > 1 ? entry : T(0)};
  }

  // The tiles' column `steps` has missed the last update, so its owners hand it to the next kernel.
  INLINE void hand_over(ColumnRange range, int i, T entry) const {
    const int first = range.steps;
    if (first >= size - 1 || i < first || i >= size) return;
    if (range.both_triangles) matrix(first, i) = conj(entry);
    matrix(i, first) = entry;
  }

  template <bool MIRRORED, int R = 0>
  INLINE void store_rows(int first) {
    if (row(R) >= size) return;
    T* to = MIRRORED ? &matrix(column(0), row(R)) : &matrix(row(R), column(0));
    tile.template visit<R>([&](int c, T entry) {
      if ((c > 0 || column(0) > first) && (c < R / PATCH_ROWS || column(c) <= row(R)))
        *to = MIRRORED ? conj(entry) : entry;
      to += Team::PATCH * (MIRRORED ? matrix.n : 1);
    });
    if constexpr (R + 1 < ROWS) store_rows<MIRRORED, R + 1>(first);
  }

  // Hands the columns after that one to the next kernel, and completes the reflectors.
  INLINE void store(ColumnRange range) {
    const int steps = range.steps;
    if (steps < size - 1) {
      if (range.both_triangles) store_rows<true>(steps);
      store_rows<false>(steps);
    }
    matrix.clear_before(range.start, steps, Team::rank() * Team::WARPS + warp_index(),
                        Team::BLOCKS * Team::WARPS);
  }
};
