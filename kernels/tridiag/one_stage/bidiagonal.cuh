// Reduces a trailing matrix to bidiagonal form (LAPACK: gebd2). The matrix stays in the registers
// of a *team* of blocks, and each thread holds a *tile* of its entries.
//
// Step k reflects from the right, to clear row k - 1 after column k, and then from the left, to
// clear column k below row k. Row k and column k are called the heads. Let r be the conjugate of
// row k - 1, and x column k. Each reflection is an update of rank one, whose other vector is called
// w. A step takes three passes over the tiles:
//
//   1. A -= x w^H, the previous step's update from the left, and y = A r
//   2. y = A^H x, with a correction for the update from the right, which A does not have yet
//   3. A -= w r^H, the update from the right, while the sums of pass 2 travel between blocks
//
// As in householder.cuh, a product does not wait for its vector's norm. A block holds whole rows,
// so the sums of pass 1 stay in the block. In pass 2, each column's partial sums go to the one
// block that *owns* the column, which adds them up: see owner_exchange.cuh.
#pragma once
#include "common/collectives.cuh"
#include "tridiag/householder.cuh"
#include "tridiag/one_stage/owner_exchange.cuh"

INLINE constexpr int power_of_two_within(int most) {
  return most < 2 ? 1 : 2 * power_of_two_within(most / 2);
}

// A block is DOWN groups of ACROSS threads. The rows are dealt out to the team's groups in turn,
// and a row's entries to its group's threads, so that all stay busy as the matrix shrinks.
template <int DOWN_, int ACROSS_, int ROWS_, int COLUMNS_>
struct BidiagonalTeam {
  static constexpr int DOWN = DOWN_, ACROSS = ACROSS_, ROWS = ROWS_, COLUMNS = COLUMNS_;
  static constexpr int THREADS = DOWN * ACROSS, WARPS = THREADS / 32, WIDTH = ACROSS * COLUMNS;
  static constexpr int BLOCKS = ceil_div(WIDTH, DOWN* ROWS), ROW_STEP = BLOCKS * DOWN;
  static constexpr int OWNED = 2 * ceil_div(WIDTH, 2 * BLOCKS), INDICES = BLOCKS * OWNED;
  static constexpr int SOURCES = BLOCKS, SLOTS = INDICES, BROADCASTS = 2;
  // A test stalls the work after it, so a tile skips only its last two quarters of columns, once
  // they are finished. A column's operands are loaded AHEAD columns early.
  static constexpr int HALF = ceil_div(COLUMNS, 2), THREE_QUARTERS = COLUMNS - COLUMNS / 4,
                       AHEAD = 2;
  // Tiles that have moved find zeros past the last slot. Several blocks take at most half of their
  // width in steps, so their tiles move less far.
  static constexpr int PADDED_SLOTS =
      INDICES + ((BLOCKS > 1 ? COLUMNS / 4 + 1 : HALF) + AHEAD) * ACROSS;
  // The lanes that add up one row's parts of a sum, and those that add up one column's.
  static constexpr int ROW_LANES = power_of_two_within(
      ACROSS / (ROWS > 8 ? ROWS : 8) < 32 ? ACROSS / (ROWS > 8 ? ROWS : 8) : 32);
  static constexpr int COLUMN_LANES =
      power_of_two_within(BLOCKS / 12 < THREADS / OWNED ? BLOCKS / 12 : THREADS / OWNED);
  static constexpr int OWNING_THREADS =
      OWNED * COLUMN_LANES < THREADS ? 32 * ceil_div(OWNED * COLUMN_LANES, 32) : THREADS;
  static_assert(ACROSS % 8 == 0 && THREADS % 32 == 0);
  static_assert(ROW_STEP % ACROSS == 0 || ACROSS % ROW_STEP == 0);

  template <class T>
  struct alignas(16) Dots {
    T alpha;  // counts in the block that holds the head row
    RealOf<T> xx;
  };

  static INLINE unsigned rank() { return blockIdx.x % BLOCKS; }
  static INLINE unsigned down() { return threadIdx.x / ACROSS; }
  static INLINE unsigned across() { return threadIdx.x % ACROSS; }
  static INLINE unsigned holder(unsigned row) { return row % ROW_STEP / DOWN; }

  // Every block needs all that is published.
  static INLINE unsigned slot_index(unsigned i) { return i; }
  static INLINE unsigned padded_slot(unsigned i) { return i; }
  template <class F>
  static INLINE void for_each_reader(unsigned index, F f) {
#pragma unroll
    for (int b = 0; b < BLOCKS; ++b) f(b, index);
  }

  static INLINE void sync_group() { ACROSS <= 32 ? __syncwarp() : __syncthreads(); }
};

// The reflectors of one side. Row k is reflector k, conjugated, and has its 1 in column k.
template <class T>
struct Side {
  T *rows, *tau;
};

// A batch of matrices under reduction.
template <class T>
struct BidiagonalWork {
  T* a;
  RealOf<T>*d, *e;
  Side<T> left, right;
  Offset n;
};

template <class T, class Team, class Exchange>
struct BidiagonalShared {
  static constexpr int ROW_STRIDE = Team::THREADS + Team::ROW_LANES % 8 * Vector<T>::LENGTH;
  static constexpr int COLUMN_STRIDE = Team::ACROSS * sizeof(T) < 128
                                           ? bank_padded(Team::WIDTH, Team::ACROSS, sizeof(T))
                                           : Team::WIDTH;

  typename Exchange::Shared exchange;
  alignas(16) T row_parts[Team::ROWS][ROW_STRIDE], column_parts[Team::DOWN][COLUMN_STRIDE];
  alignas(16) RealOf<T> row_xx[Team::THREADS];
  // Each group's x^H x and x^H w. All its threads store them, which spares a branch.
  alignas(16) RealOf<T> column_xx[Team::ACROSS][Team::DOWN | 1];
  alignas(16) T column_xw[Team::ACROSS][Team::DOWN | 1];
  alignas(16) T head_row[Team::WIDTH], head_column[Team::DOWN][Team::ROWS];
  alignas(16) Published<T> of_rows[Team::DOWN][Team::ROWS];
  Published<T> of_head_row;
};

template <class T, class Team, class Exchange>
struct ResidentSquare {
  using Real = RealOf<T>;
  using Dots = DotsOf<T, Team>;
  static constexpr int ROWS = Team::ROWS, COLUMNS = Team::COLUMNS, THREADS = Team::THREADS;
  static constexpr int DOWN = Team::DOWN, ACROSS = Team::ACROSS, OWNED = Team::OWNED;
  static constexpr int ROW_LANES = Team::ROW_LANES, COLUMN_LANES = Team::COLUMN_LANES;
  // The rows and the columns whose sums one thread finishes.
  static constexpr int OWN_ROWS = ceil_div(ROWS * ROW_LANES, ACROSS);
  static constexpr int OWN_COLUMNS = ceil_div(OWNED * COLUMN_LANES, THREADS);
  static constexpr int STORED_ROWS = ceil_div(DOWN * ROWS, Team::OWNING_THREADS);

  BidiagonalShared<T, Team, Exchange>& shared;
  Exchange& exchange;
  const BidiagonalWork<T>& batch;
  const int start, size;  // rows and columns count from `start` on
  const Offset corner;    // of the trailing matrix, in the batch
  const Offset first;     // its first row, among all rows of the batch
  const Offset before;    // the entry of e above that row
  int top = 0, left = 0;  // the first row and column that any tile still holds
  T tile[ROWS][COLUMNS];
  T x[ROWS];  // of the last step's column

  INLINE ResidentSquare(BidiagonalShared<T, Team, Exchange>& shared, Exchange& exchange,
                        const BidiagonalWork<T>& batch, int matrix, int start)
      : shared(shared),
        exchange(exchange),
        batch(batch),
        start(start),
        size(batch.n - start),
        corner((matrix * batch.n + start) * batch.n + start),
        first(matrix * batch.n + start),
        before(first - matrix - 1) {}

  INLINE T& at(T* matrices, int i, int j) const {
    return matrices[corner + (i * int(batch.n) + j)];
  }
  INLINE int row(int r) const {
    return top + r * Team::ROW_STEP + Team::rank() * DOWN + Team::down();
  }
  INLINE int column(int c) const { return left + c * ACROSS + Team::across(); }

  static INLINE int own_row(int m) { return (m * ACROSS + Team::across()) / ROW_LANES; }
  static INLINE bool owns_row(int m) {
    return Team::across() % ROW_LANES == 0 && own_row(m) < ROWS;
  }
  static INLINE int own_column(int m) { return (m * THREADS + threadIdx.x) / COLUMN_LANES; }
  static INLINE bool owns_column(int m) {
    return threadIdx.x % COLUMN_LANES == 0 && own_column(m) < OWNED;
  }
  static INLINE int index(int m) { return Team::rank() * OWNED + own_column(m); }

  INLINE const Published<T>* published() const {
    return shared.exchange.broadcasts[(exchange.round + 1) % 2].slots;
  }

  // The update that a reflector makes of one row or column, and what that leaves in its head.
  static INLINE Published<T> reflect(Reflector<T> h, Products<T> products) {
    const T w = h.tau * h.times_v(products);
    return {conj(h.scale) * w, products.c - w};
  }

  // Calls f(c, what was published for column c) along a tile, but for whole runs of finished
  // columns. No load is moved above a test or a store, so each is written early.
  template <class F>
  INLINE void for_live_columns(F f) const {
    const Published<T>* from = published() + column(0);
    Published<T> of_columns[COLUMNS];
#pragma unroll
    for (int c = -Team::AHEAD; c < COLUMNS; ++c) {
      if ((c == Team::HALF || c == Team::THREE_QUARTERS) && c * ACROSS >= size - left) break;
      if (c + Team::AHEAD < COLUMNS) of_columns[c + Team::AHEAD] = from[(c + Team::AHEAD) * ACROSS];
      if (c >= 0) f(c, of_columns[c]);
    }
  }

  INLINE void load() {
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const T* from = &at(batch.a, row(r), column(0));
      x[r] = 0;
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c)
        tile[r][c] = row(r) < size && column(c) < size ? from[c * ACROSS] : T(0);
    }
#pragma unroll
    for (int m = 0; m < OWN_COLUMNS; ++m) {
      if (!owns_column(m)) break;
      const bool exists = start > 0 && index(m) < size;
      exchange.publish(index(m), {0, exists ? conj(at(batch.a, -1, index(m))) : T(0)});
    }
    for (auto& broadcast : shared.exchange.broadcasts)
      for (int i = Team::SLOTS + threadIdx.x; i < Team::PADDED_SLOTS; i += THREADS)
        broadcast.slots[i] = {0, 0};
    __syncthreads();
    exchange.receive_published();
  }

  // Registers cannot be indexed, so the tiles move to keep the heads in their first row and column.
  INLINE void drop_first_columns() {
    left += ACROSS;
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
#pragma unroll
      for (int c = 0; c + 1 < COLUMNS; ++c) tile[r][c] = tile[r][c + 1];
  }
  INLINE void drop_first_rows() {
    top += Team::ROW_STEP;
#pragma unroll
    for (int r = 0; r + 1 < ROWS; ++r) {
      x[r] = x[r + 1];
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) tile[r][c] = tile[r + 1][c];
    }
  }

  // Pass 1. It leaves each thread's parts of the sums in shared memory.
  INLINE void multiply_rows(int k) {
    T y[ROWS] = {};
    Real xx = 0;
    for_live_columns([&](int c, Published<T> own) {
      const T factor = c > 0 || column(0) > k ? own.x : T(0);
      xx = add_square(factor, xx);
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
        tile[r][c] = fma(-x[r], conj(own.w), tile[r][c]);
        y[r] = fma(tile[r][c], factor, y[r]);
      }
    });
    shared.row_xx[threadIdx.x] = xx;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) shared.row_parts[r][threadIdx.x] = y[r];
    if (column(0) == k) {
#pragma unroll
      for (int r = 0; r < ROWS; ++r) shared.head_column[Team::down()][r] = tile[r][0];
    }
    Team::sync_group();
    if (row(0) == k) {
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) shared.head_row[c * ACROSS + Team::across()] = tile[0][c];
    }
  }

  // The sum of this group's `parts`, by ROW_LANES lanes.
  template <class Part>
  static INLINE Part sum_across(const Part* parts) {
    constexpr int LENGTH = Vector<Part>::LENGTH, COUNT = ACROSS / ROW_LANES / LENGTH;
    const auto* vectors = reinterpret_cast<const Vector<Part>*>(parts + Team::down() * ACROSS);
    Part sums[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      const Vector<Part> vector = vectors[i * ROW_LANES + Team::across() % ROW_LANES];
      sums[i] = sum_of<LENGTH>(vector.entries);
    }
    return group_sum<ROW_LANES>(sum_of<COUNT>(sums));
  }

  // Tells each group the update of its rows, and their entries of column k.
  INLINE Reflector<T> reflect_from_right(int k) {
    const Reflector<T> h(published()[k].x, sum_across(shared.row_xx));
#pragma unroll
    for (int m = 0; m < OWN_ROWS; ++m) {
      const int r = min(own_row(m), ROWS - 1), i = row(r);
      const Published<T> found =
          reflect(h, {sum_across(shared.row_parts[r]), shared.head_column[Team::down()][r]});
      if (owns_row(m))
        shared.of_rows[Team::down()][r] = k < i && i < size ? found : Published<T>{0, 0};
      if (owns_row(m) && i == k) shared.of_head_row = found;
    }
    Team::sync_group();
    return h;
  }

  // Pass 2, conjugated.
  INLINE void multiply_columns(T (&w)[ROWS]) {
    Real xx = 0;
    T xw = 0;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const Published<T> own = shared.of_rows[Team::down()][r];
      w[r] = own.w, x[r] = own.x;
      xx = add_square(own.x, xx), xw = fma(conj(own.x), own.w, xw);
    }
    shared.column_xx[Team::across()][Team::down()] = xx;
    shared.column_xw[Team::across()][Team::down()] = xw;
    T* parts = shared.column_parts[Team::down()] + Team::across();
    for_live_columns([&](int c, Published<T>) {
      T y = 0;
#pragma unroll
      for (int r = 0; r < ROWS; ++r) y = fma(conj(x[r]), tile[r][c], y);
      parts[c * ACROSS] = y;
    });
    __syncthreads();
  }

  // Pass 3. It spoils the head column, which is finished.
  INLINE void update_from_right(const T (&w)[ROWS]) {
    for_live_columns([&](int c, Published<T> own) {
#pragma unroll
      for (int r = 0; r < ROWS; ++r) tile[r][c] = fma(-w[r], conj(own.x), tile[r][c]);
    });
  }

  // Where a column lies in the sums. A finished column gets any place, since its owner ignores it.
  INLINE unsigned place_of(int j) const {
    return min(unsigned(j - left), Team::WIDTH - 2u + j % 2);
  }

  // Column j's entry of a row, once that row has taken the update whose factor is w.
  INLINE T updated(T entry, T w, int j) const { return fma(-w, conj(published()[j].x), entry); }
  INLINE Pair<T> updated(Pair<T> pair, T w, int j) const {
    return {{updated(pair.sums[0], w, j), updated(pair.sums[1], w, j + 1)}};
  }

  // This block's part of x^H A, and the head row: at column j for Sum = T, or at two for a Pair.
  template <class Sum>
  INLINE Sum block_sum(int j) const {
    const auto* parts = reinterpret_cast<const Sum*>(shared.column_parts[0] + place_of(j));
    const Sum sum = sum_of<DOWN>(parts, sizeof shared.column_parts[0] / sizeof(Sum));
    return updated(sum, sum_of<DOWN>(shared.column_xw[0]), j);
  }
  template <class Sum>
  INLINE Sum head_row(int j) const {
    const Sum entry = *reinterpret_cast<const Sum*>(shared.head_row + place_of(j));
    return updated(entry, shared.of_head_row.w, j);
  }
  INLINE Dots block_dots() const {
    return {shared.of_head_row.x, sum_of<DOWN>(shared.column_xx[0])};
  }

  INLINE void send_sums(int k) {
    const bool holds_head = Team::holder(k) == Team::rank();
    share_out<Team::INDICES / 2, THREADS>(threadIdx.x, [&](unsigned pair) {
      const Pair<T> sum = block_sum<Pair<T>>(2 * pair), head = head_row<Pair<T>>(2 * pair);
      exchange.send_pair({2 * pair, Team::rank()}, sum);
      if (holds_head) exchange.send_pair({2 * pair, Team::SOURCES}, head);
    });
    exchange.send_dots(THREADS - 1 - threadIdx.x, [&] { return block_dots(); });
  }

  // The sum of part(b) over the team's blocks, by COLUMN_LANES lanes.
  template <class Part>
  static INLINE auto sum_over_blocks(Part part) {
    constexpr int COUNT = ceil_div(Team::BLOCKS, COLUMN_LANES);
    decltype(part(0)) parts[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      const int block = i * COLUMN_LANES + threadIdx.x % COLUMN_LANES;
      parts[i] = (i + 1) * COLUMN_LANES <= Team::BLOCKS || block < Team::BLOCKS ? part(block) : 0;
    }
    return group_sum<COLUMN_LANES>(sum_of<COUNT>(parts));
  }

  // The owning warps store the left reflector, each thread at a few of the block's rows.
  static INLINE int stored_row(int m) { return m * Team::OWNING_THREADS + threadIdx.x; }

  INLINE void fetch_stored_rows(T* stored_x) const {
#pragma unroll
    for (int m = 0; m < STORED_ROWS; ++m) {
      const unsigned i = min(stored_row(m), DOWN * ROWS - 1);
      stored_x[m] = shared.of_rows[i % DOWN][i / DOWN].x;
    }
  }

  INLINE void store_left(int k, Reflector<T> h, const T* stored_x) const {
#pragma unroll
    for (int m = 0; m < STORED_ROWS; ++m) {
      const unsigned own = stored_row(m);
      const int i = top + own / DOWN * Team::ROW_STEP + Team::rank() * DOWN + own % DOWN;
      if (own < DOWN * ROWS && k <= i && i < size)
        at(batch.left.rows, k, i) = i == k ? T(1) : conj(h.scale * stored_x[m]);
    }
    if (threadIdx.x == 0 && Team::rank() == 0)
      batch.left.tau[first + k] = h.tau, batch.d[first + k] = h.beta;
  }

  // The last warps store the right one, at the block's own columns.
  INLINE void store_right(int k, Reflector<T> h) const {
    share_out<OWNED, THREADS>(THREADS - 1 - threadIdx.x, [&](int own) {
      const int j = Team::rank() * OWNED + own;
      if (k <= j && j < size)
        at(batch.right.rows, k, j) = j == k ? T(1) : conj(h.scale * published()[j].x);
    });
    if (threadIdx.x < THREADS - 1 || Team::rank() > 0) return;
    batch.right.tau[first + k] = h.tau;
    if (start + k > 0) batch.e[before + k] = h.beta;
  }

  // The owning warps publish the update of each column, and its entry of row k. products(i) are
  // those of the block's i-th own column, still to be conjugated.
  template <class ProductsOf>
  INLINE void reflect_from_left(int k, Dots dots, ProductsOf products, const T* stored_x) {
    const Reflector<T> h(dots.alpha, dots.xx);
#pragma unroll
    for (int m = 0; m < OWN_COLUMNS; ++m) {
      const Products<T> own = products(min(own_column(m), OWNED - 1));
      const Published<T> found = reflect(h, {conj(own.y), conj(own.c)});
      const int j = index(m);
      if (owns_column(m)) exchange.publish(j, k < j && j < size ? found : Published<T>{0, 0});
    }
    store_left(k, h, stored_x);
  }

  INLINE void step(int k) {
    const bool owning = Team::OWNING_THREADS == THREADS || threadIdx.x < Team::OWNING_THREADS;
    T w[ROWS], stored_x[STORED_ROWS];
    multiply_rows(k);
    const Reflector<T> right = reflect_from_right(k);
    multiply_columns(w);
    if constexpr (Team::BLOCKS > 1) send_sums(k);
    fetch_stored_rows(stored_x);
    if constexpr (Team::BLOCKS == 1) {
      const auto products = [&](int j) { return Products<T>{block_sum<T>(j), head_row<T>(j)}; };
      if (owning) reflect_from_left(k, block_dots(), products, stored_x);
    }
    update_from_right(w);
    store_right(k, right);
    if constexpr (Team::BLOCKS > 1) {
      exchange.meet();
      const auto& inbox = exchange.receive_sums();
      const auto products = [&](int i) {
        const T* sums = inbox.pairs[0].sums + i;
        return Products<T>{sum_over_blocks([&](int block) { return sums[block * OWNED]; }),
                           sums[Team::SOURCES * OWNED]};
      };
      if (owning) {
        const Real xx = sum_over_blocks([&](int block) { return inbox.dots[block].xx; });
        reflect_from_left(k, {inbox.dots[Team::holder(k)].alpha, xx}, products, stored_x);
      }
    }
    exchange.receive_published();
  }

  // Hands the rows from k - 1 on and the columns from k on to the next kernel.
  INLINE void store(int k) {
#pragma unroll
    for (int m = 0; m < OWN_COLUMNS; ++m)
      if (owns_column(m) && k <= index(m) && index(m) < size)
        at(batch.a, k - 1, index(m)) = conj(published()[index(m)].x);
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
      const T w = conj(published()[min(column(c), Team::SLOTS - 1)].w);
#pragma unroll
      for (int r = 0; r < ROWS; ++r) tile[r][c] = fma(-x[r], w, tile[r][c]);
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      if (row(r) < k || row(r) >= size) continue;
      T* to = &at(batch.a, row(r), column(0));
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c)
        if ((c > 0 || column(0) >= k) && column(c) < size) to[c * ACROSS] = tile[r][c];
    }
  }

  // A reflector is zero before its 1. A warp takes a row of either side.
  INLINE void clear_before(int steps) const {
    constexpr int WARPS = Team::BLOCKS * Team::WARPS;
    for (int k = Team::rank() * Team::WARPS + warp_index(); k < steps; k += WARPS)
      for (int j = lane_index() - start; j < k; j += 32)
        at(batch.left.rows, k, j) = at(batch.right.rows, k, j) = 0;
  }

  // The loops are nested so that each move is unconditional: behind a test, the compiler would
  // select every entry, or spill.
  INLINE void take_steps(int steps) {
    constexpr bool ROWS_FIRST = Team::ROW_STEP < ACROSS;
    constexpr int SHORT = ROWS_FIRST ? Team::ROW_STEP : ACROSS;
    constexpr int LONG = ROWS_FIRST ? ACROSS : Team::ROW_STEP;
    for (int k = 0;; ROWS_FIRST ? drop_first_columns() : drop_first_rows()) {
      do {
        for (const int end = min(steps, k + SHORT); k < end; ++k) step(k);
        if (k == steps) return;
        ROWS_FIRST ? drop_first_rows() : drop_first_columns();
      } while (SHORT < LONG && k % LONG != 0);
    }
  }

  INLINE void reduce(int steps) {
    load();
    take_steps(steps);
    if (steps < size) store(steps);
    clear_before(steps);
  }
};
