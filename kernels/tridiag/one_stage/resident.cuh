// Reduces columns of a trailing matrix to tridiagonal form (LAPACK: hetd2). The whole square stays
// in the registers of a *team* of blocks.
//
// Each block holds consecutive whole rows, and each thread a ROWS x COLUMNS tile of those. Every
// block derives each reflector for itself. So for each column x the blocks exchange data only once:
// their entries of y = A x and of the next column.
#pragma once
#include "common/collectives.cuh"
#include "tridiag/one_stage/exchange.cuh"

// Threads form a DOWN x ACROSS grid. A thread's rows are adjacent; its columns are ACROSS apart.
template <int DOWN_, int ACROSS_, int ROWS_, int COLUMNS_>
struct Team {
  static constexpr int DOWN = DOWN_, ACROSS = ACROSS_, ROWS = ROWS_, COLUMNS = COLUMNS_;
  static constexpr int THREADS = DOWN * ACROSS, WARPS = THREADS / 32;
  static constexpr int HEIGHT = DOWN * ROWS, WIDTH = ACROSS * COLUMNS;
  static constexpr int BLOCKS = ceil_div(WIDTH, HEIGHT), ALL_ROWS = BLOCKS * HEIGHT;
  static constexpr int LANES_ACROSS = ACROSS < 32 ? ACROSS : 32,
                       WARPS_ACROSS = ACROSS / LANES_ACROSS;
  static constexpr int ENTRIES = ceil_div(WIDTH, THREADS);  // of each vector, for one thread
  static constexpr int RUN = 2;  // finished columns are skipped this many at a time
  static constexpr int PADDED = ALL_ROWS + RUN * ACROSS;

  static INLINE int first_row() { return blockIdx.x % BLOCKS * HEIGHT; }
  static INLINE int entry(int m) { return m * THREADS + threadIdx.x; }
  static INLINE int clamped_entry(int m) {
    return (m + 1) * THREADS <= WIDTH ? entry(m) : min(entry(m), WIDTH - 1);
  }
};

template <class T, class Layout, class Exchange>
struct TeamShared {
  Update<T> update[Layout::PADDED];  // the last column's, not yet applied to the registers
  T x[Layout::PADDED];               // zero down to the head
  T partial_y[Layout::WARPS_ACROSS][Layout::HEIGHT], c[Layout::HEIGHT];
  alignas(16) RealOf<T> partial_xx[Layout::WARPS], partial_xy[Layout::WARPS];
  Products<T> at_head;
  T top[2];  // d and alpha
  typename Exchange::Shared exchange;
};

template <class T, class Layout, class Exchange>
struct ResidentMatrix {
  using Real = RealOf<T>;
  static constexpr int ROWS = Layout::ROWS, COLUMNS = Layout::COLUMNS, ACROSS = Layout::ACROSS;
  static constexpr int ENTRIES = Layout::ENTRIES;

  TeamShared<T, Layout, Exchange>& shared;
  Exchange& exchange;
  const ReductionWork<T> matrix;
  const int size;
  int left = 0;  // the first column that any tile still holds
  T tile[ROWS][COLUMNS];
  T x[ENTRIES];

  static INLINE int band_row(int r) { return threadIdx.x / ACROSS * ROWS + r; }
  static INLINE int row(int r) { return Layout::first_row() + band_row(r); }
  INLINE int column(int c) const { return left + c * ACROSS + threadIdx.x % ACROSS; }
  static INLINE bool is_leader() {
    return threadIdx.x == Layout::THREADS - 1 && Layout::first_row() == 0;
  }
  static INLINE bool in_band(int i) { return unsigned(i - Layout::first_row()) < Layout::HEIGHT; }

  INLINE void load() {
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c)
        tile[r][c] = row(r) < size && column(c) < size ? matrix(row(r), column(c)) : T(0);
    for (int i = threadIdx.x; i < Layout::PADDED; i += Layout::THREADS) {
      shared.update[i] = {0, 0};
      shared.x[i] = 0;
    }
#pragma unroll
    for (int m = 0; m < ENTRIES; ++m)
      if (Layout::entry(m) < size)
        set_column(0, m, conj(matrix(0, Layout::entry(m))));
      else
        x[m] = 0;
    __syncthreads();
  }

  // Splits an entry of column k into d, alpha or x.
  INLINE void set_column(int k, int m, T value) {
    const int i = Layout::entry(m);
    if (unsigned(i - k) < 2) shared.top[i - k] = value;
    shared.x[i] = x[m] = i > k + 1 ? value : T(0);
  }

  // Registers cannot be indexed, so the tiles move left to keep the head in their first column.
  INLINE void drop_first_columns() {
    left += ACROSS;
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
#pragma unroll
      for (int c = 0; c + 1 < COLUMNS; ++c) tile[r][c] = tile[r][c + 1];
  }

  // Applies the pending update, and leaves partial sums of y, c and |x|^2 in shared memory.
  INLINE void multiply(int head) {
    Real xx = 0;
    Update<T> of_row[ROWS];
    T y[ROWS];
#pragma unroll
    for (int m = 0; m < ENTRIES; ++m) xx += inner(x[m], x[m]);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) of_row[r] = shared.update[row(r)], y[r] = 0;
    const int live_width = row(ROWS) > head && row(0) < size ? size - left : 0;
#pragma unroll
    for (int run = 0; run < COLUMNS; run += Layout::RUN) {
      if (run > 0 && run * ACROSS >= live_width) continue;
#pragma unroll
      for (int c = run; c < run + Layout::RUN && c < COLUMNS; ++c) {
        const Update<T> of_column = shared.update[column(c)];
        const T factor = shared.x[column(c)];
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
          tile[r][c] = of_row[r].applied(tile[r][c], of_column);
          y[r] = fma(tile[r][c], factor, y[r]);
        }
      }
    }
    if (column(0) == head) {
#pragma unroll
      for (int r = 0; r < ROWS; ++r) shared.c[band_row(r)] = tile[r][0];
    }
    xx = group_sum<32>(xx);
    T* partial_y = shared.partial_y[threadIdx.x % ACROSS / Layout::LANES_ACROSS];
    group_sums<Layout::LANES_ACROSS, ROWS>(y, [&](int r, T sum) { partial_y[band_row(r)] = sum; });
    if (lane_index() == 0) shared.partial_xx[warp_index()] = xx;
    __syncthreads();
  }

  INLINE Step<T> gather(int head, Products<T>* products) {
    const auto own = [&](int i) {
      return Products<T>{sum_of<Layout::WARPS_ACROSS>(shared.partial_y[0] + i, Layout::HEIGHT),
                         shared.c[i]};
    };
    exchange.send(own);
    const Reflector<T> reflector(shared.top[1], sum_of<Layout::WARPS>(shared.partial_xx));
    if (is_leader()) matrix.store_step(head - 1, real(shared.top[0]), reflector);
    exchange.receive(own, products);
    Real xy = 0;
#pragma unroll
    for (int m = 0; m < ENTRIES; ++m) {
      xy += inner(x[m], products[m].y);
      if (Layout::entry(m) == head) shared.at_head = products[m];
    }
    xy = group_sum<32>(xy);
    if (lane_index() == 0) shared.partial_xy[warp_index()] = xy;
    __syncthreads();
    return {reflector, shared.at_head, sum_of<Layout::WARPS>(shared.partial_xy)};
  }

  INLINE void reduce_column(int k) {
    const int head = k + 1;
    multiply(head);
    Products<T> products[ENTRIES];
    const Step<T> step = gather(head, products);
    T v[ENTRIES];
#pragma unroll
    for (int m = 0; m < ENTRIES; ++m) {
      const int i = Layout::entry(m);
      const Update<T> update = step.update(i - head, x[m], products[m]);
      const T next = step.next_column(update, products[m]);
      v[m] = update.v;
      if (i < size) shared.update[i] = update, set_column(head, m, next);
    }
    __syncthreads();
#pragma unroll
    for (int m = 0; m < ENTRIES; ++m)
      if (Layout::entry(m) < size && in_band(Layout::entry(m)))
        matrix(k, Layout::entry(m)) = conj(v[m]);
  }

  // Hands the rows and columns from `first` on to the next kernel.
  INLINE void store(int first) {
    Update<T> of_column[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) of_column[c] = shared.update[min(column(c), size)];
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      if (row(r) < first || row(r) >= size) continue;
      const Update<T> of_row = shared.update[row(r)];
      T* to = &matrix(row(r), column(0));
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) {
        const T entry = of_row.applied(tile[r][c], of_column[c]);
        if ((c > 0 || column(0) >= first) && column(c) < size) to[c * ACROSS] = entry;
      }
    }
  }

  INLINE void reduce(int start, int steps) {
    load();
    for (int k = 0;; drop_first_columns()) {
      for (const int end = min(steps, left + ACROSS - 1); k < end; ++k) reduce_column(k);
      if (k == steps) break;
    }
    if (steps < size - 1)
      store(steps);
    else if (is_leader())
      matrix.d[steps] = real(shared.top[0]);
    matrix.clear_before(start, steps, blockIdx.x % Layout::BLOCKS * Layout::WARPS + warp_index(),
                        Layout::BLOCKS * Layout::WARPS);
  }
};
