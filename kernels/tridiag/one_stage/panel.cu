// Reduces PANEL columns to tridiagonal form, in a matrix too large for the registers
// (LAPACK: latrd).
//
// The trailing matrix is not updated here, and its upper triangle is read once for each column. The
// updates A -= V W^H + W V^H are kept as rows [V^H; W^H; V^H], so that one GEMM can apply them
// afterwards. A *team* of blocks shares a matrix, and meets at two barriers for each column x:
// after the product A x, and after forming v and w.
#include "common/collectives.cuh"
#include "common/tiles.cuh"
#include "tridiag/householder.cuh"

using namespace shapes::Panel;
constexpr int WARPS = THREADS / 32;

// Per team. `size` is the order of the trailing matrix.
template <class T>
struct Scratch {
  T* columns;       // [2][size]: this column and the next
  T* partial_y;     // [tiles][size]
  T* dots;          // [2 PANEL + 1]: W^H x, V^H x, x^H x
  RealOf<T>* xy;    // [blocks]: parts of x^H A x
  unsigned* count;  // arrivals at the barrier; starts as 0
};

template <class T>
struct RowSums {
  Products<T> row, head;
  RealOf<T> xy;
};

template <class T>
struct PanelShared {
  RowSums<T> rows[WARPS][32];
  T dot[WARPS];
};

template <class T>
struct PanelTeam {
  using Real = RealOf<T>;

  PanelShared<T>& shared;
  const Scratch<T> scratch;
  const int size, tiles, blocks, block;
  ReductionWork<T> matrix;
  T* panel;
  unsigned arrivals = 0;

  INLINE void team_barrier() {
    arrivals += blocks;
    __syncthreads();
    if (threadIdx.x == 0) {
      increment_release(scratch.count);
      while (load_acquire(scratch.count) < arrivals) keep_waiting();
    }
    __syncthreads();
  }

  INLINE T* column(int k) const { return scratch.columns + k % 2 * size; }
  INLINE T x(int k, int i) const { return i > k + 1 && i < size ? column(k)[i] : T(0); }
  INLINE T& panel_entry(int row, int i) const { return panel[Offset(row) * size + i]; }
  INLINE T& partial_y(int tile, int i) const { return scratch.partial_y[Offset(tile) * size + i]; }

  // The t-th of the 2 k rows that k columns have filled. Its partner is PANEL rows further.
  static INLINE int panel_row(int t) { return t / 2 + t % 2 * PANEL; }

  INLINE T block_sum(T value) {
    value = group_sum<32>(value);
    __syncthreads();
    if (lane_index() == 0) shared.dot[warp_index()] = value;
    __syncthreads();
    return sum_of<WARPS>(shared.dot);
  }

  // A warp multiplies by one tile and by its mirror image. Returns the lane's part of x^H A x.
  INLINE Real multiply_tile(int k, TilePair pair) {
    // A whole column of wide entries would spill from the registers.
    constexpr int ROWS = sizeof(T) > (__CUDA_ARCH__ < 800 ? 4 : 8) ? TILE / 2 : TILE;
    const int top = pair.low * TILE, j = pair.high * TILE + lane_index();
    const T x_row = x(k, top + lane_index()), x_column = x(k, j);
    T down = 0;
#pragma unroll 1
    for (int first = 0; first < TILE; first += ROWS) {
      T entries[ROWS];
#pragma unroll
      for (int r = 0; r < ROWS; ++r)
        entries[r] = top + first + r < size && j < size ? matrix(top + first + r, j) : T(0);
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
        down = fma(conj(entries[r]), from_lane(x_row, first + r), down);
        entries[r] = entries[r] * x_column;
      }
      if (pair.low != pair.high)
        group_sums<32, ROWS>(entries,
                             [&](int r, T sum) { partial_y(pair.high, top + first + r) = sum; });
    }
    if (j < size) partial_y(pair.low, j) = down;
    return inner(x_column, down) * (pair.low == pair.high ? 1 : 2);
  }

  INLINE void multiply(int k) {
    Real xy = 0;
    for (int t = warp_index() * blocks + block; t < tiles * (tiles + 1) / 2; t += WARPS * blocks)
      xy += multiply_tile(k, tile_pair(t));
    xy = real(block_sum(T(xy)));
    if (threadIdx.x == 0) scratch.xy[block] = xy;

    // The last blocks have the fewest tiles.
    for (int t = blocks - 1 - block; t <= 2 * k; t += blocks) {
      T dot = 0;
#pragma unroll 4
      for (int i = k + 2 + threadIdx.x; i < size; i += THREADS) {
        const T entry = column(k)[i];
        dot = fma(t < 2 * k ? panel_entry(panel_row(t) + PANEL, i) : conj(entry), entry, dot);
      }
      dot = block_sum(dot);
      if (threadIdx.x == 0) scratch.dots[t] = dot;
    }
  }

  // This warp's share of the terms of row i and of the head, as if the panel had been applied.
  INLINE RowSums<T> sum_terms(int k, int i) const {
    const int head = k + 1;
    RowSums<T> sums = {{0, 0}, {0, 0}, 0};
    if (warp_index() == 0) sums.row.c = conj(matrix(head, i)), sums.head.c = matrix(head, head);
    for (int b = threadIdx.x; b < blocks; b += THREADS) sums.xy += scratch.xy[b];
#pragma unroll 4
    for (int tile = warp_index(); tile < tiles; tile += WARPS) {
      sums.row.y = sums.row.y + partial_y(tile, i);
      sums.head.y = sums.head.y + partial_y(tile, head);
    }
#pragma unroll 4
    for (int t = warp_index(); t < 2 * k; t += WARPS) {
      const T of_row = -conj(panel_entry(panel_row(t), i));
      const T of_head = -conj(panel_entry(panel_row(t), head));
      const T dot = scratch.dots[t], partner = panel_entry(panel_row(t) + PANEL, head);
      sums.row = {fma(of_row, dot, sums.row.y), fma(of_row, partner, sums.row.c)};
      sums.head = {fma(of_head, dot, sums.head.y), fma(of_head, partner, sums.head.c)};
      if (lane_index() == 0) sums.xy -= inner(scratch.dots[t ^ 1], dot);
    }
    sums.xy = group_sum<32>(sums.xy);
    return sums;
  }

  INLINE RowSums<T> sum_warps() const {
    RowSums<T> sums = shared.rows[0][lane_index()];
#pragma unroll 5
    for (int warp = 1; warp < WARPS; ++warp) {
      const RowSums<T> part = shared.rows[warp][lane_index()];
      sums = {{sums.row.y + part.row.y, sums.row.c + part.row.c},
              {sums.head.y + part.head.y, sums.head.c + part.head.c},
              sums.xy + part.xy};
    }
    return sums;
  }

  // A block forms v, w and the next column for 32 rows at a time.
  INLINE void form_vectors(int k) {
    const int head = k + 1;
    for (int tile = block; tile < tiles; tile += blocks) {
      const int i = tile * TILE + lane_index();
      const T alpha = column(k)[head], xx = scratch.dots[2 * k], own = x(k, i);
      const RowSums<T> part = sum_terms(k, min(i, size - 1));
      __syncthreads();
      shared.rows[warp_index()][lane_index()] = part;
      __syncthreads();
      if (warp_index() > 0 || i >= size) continue;

      const RowSums<T> sums = sum_warps();
      const Step<T> step(Reflector<T>(alpha, real(xx)), sums.head, sums.xy);
      const Update<T> update = step.update(i - head, own, sums.row);
      column(head)[i] = step.next_column(update, sums.row);
      matrix(k, i) = panel_entry(k, i) = panel_entry(2 * PANEL + k, i) = conj(update.v);
      panel_entry(PANEL + k, i) = conj(update.w);
      if (i == k) matrix.store_step(k, real(column(k)[k]), step.reflector);
    }
  }

  INLINE void reduce(int start) {
    const int thread = block * THREADS + threadIdx.x;
    for (int i = thread; i < size; i += blocks * THREADS) column(0)[i] = conj(matrix(0, i));
    // A reflector is zero over the columns of earlier panels.
    for (int j = thread; j < start; j += blocks * THREADS)
      for (int k = 0; k < PANEL; ++k) matrix(k, j - start) = 0;
    team_barrier();
    for (int k = 0; k < PANEL; ++k) {
      multiply(k);
      team_barrier();
      form_vectors(k);
      team_barrier();
    }
  }
};

// A team has `blocks` blocks. They wait for each other, so the whole grid must run at once, and
// each team takes one matrix after another.
template <class T>
__global__ void __launch_bounds__(THREADS, 1)
    reduce_panel(ReductionWork<T> batch, int start, int matrices, int blocks, T* panels,
                 Scratch<T> all) {
  const int size = batch.n - start, tiles = ceil_div(size, TILE);
  const Offset team = blockIdx.x / blocks;
  const Scratch<T> scratch = {all.columns + team * 2 * size, all.partial_y + team * tiles * size,
                              all.dots + team * (2 * PANEL + 1), all.xy + team * blocks,
                              all.count + team * COUNTER_STRIDE};
  PanelTeam<T> self = {static_shared<PanelShared<T>>(), scratch, size, tiles, blocks,
                       int(blockIdx.x % blocks)};
  for (Offset matrix = team; matrix < matrices; matrix += gridDim.x / blocks) {
    self.matrix = batch.trailing(matrix, start);
    self.panel = panels + matrix * 3 * PANEL * size;
    self.reduce(start);
  }
}
