// Applies the reflectors of the chase to Z, on the tensor cores.
//
// A warp takes a few columns. In each pass it slides a window of 2 BANDWIDTH rows down them, held
// as accumulators of the transposed product. An accumulator can serve as a left factor as it is, so
// V^H Z, T and the update follow each other without leaving the registers.
#include "common/collectives.cuh"
#include "common/tf32_product.cuh"
#include "tridiag/two_stage/band.cuh"

constexpr int THREADS = 128, WARPS = THREADS / 32;
constexpr int REAL_COLUMNS_PER_WARP = 16;  // a complex column counts as two

// A warp completes the T of one block (LAPACK: larft).
template <class T>
__global__ void __launch_bounds__(THREADS) factor_sweeps(SweepBlock<T>* blocks, Offset count) {
  constexpr int SWEEPS = SweepBlock<T>::SWEEPS;
  auto& gram = static_shared<T[WARPS][SWEEPS][SWEEPS]>()[warp_index()];
  const Offset index = Offset(blockIdx.x) * WARPS + warp_index();
  if (index >= count) return;
  SweepBlock<T>& block = blocks[index];
  for (int entry = lane_index(); entry < SWEEPS * SWEEPS; entry += 32) {
    const int l = entry / SWEEPS, k = entry % SWEEPS;
    T sum = 0;
    for (int i = k; l < k && i < l + BANDWIDTH; ++i)
      sum = fma(conj(block.v[l][i]), block.v[k][i], sum);
    gram[l][k] = l == k ? block.t[k][k] : sum;
  }
  __syncwarp();
  const int i = lane_index();
  for (int k = i + 1; k < SWEEPS; ++k) {
    T sum = 0;
    for (int l = i; l < k; ++l) sum = fma(block.t[i][l], gram[l][k], sum);
    block.t[i][k] = -gram[k][k] * sum;
  }
}

// Eight rows of the warp's columns. A lane has rows 2 (lane % 4) and the next, as entries 0 and 1
// for one column, and as 2 and 3 for the column 8 further, or for the imaginary parts.
template <class Real>
struct Fragment {
  Real entries[4];
};

// sum += a B. The lane gives the entries of B in its own two rows, and in column lane / 4.
template <class T, class Real>
INLINE void add_product(Fragment<Real>& sum, const Fragment<Real>& a, T first, T second) {
  const Real* x = a.entries;
  multiply_add_16x8x8(sum.entries, {x[0], x[2], x[1], x[3]}, {real(first), real(second)});
  if constexpr (IS_COMPLEX<T>)
    multiply_add_16x8x8(sum.entries, {-x[2], x[0], -x[3], x[1]}, {imag(first), imag(second)});
}

// z -= V T V^H z for the nine groups of rows from z on.
template <class T>
INLINE void reflect(Fragment<RealOf<T>>* z, const SweepBlock<T>& block) {
  constexpr int GROUPS = SweepBlock<T>::ROWS / 8;
  struct alignas(2 * sizeof(T) < 16 ? 8 : 16) Two {
    T first, second;
  };
  // Lanes meet the reflectors in these orders, which avoid bank conflicts. T undoes both.
  const auto in_dots = [](int i) { return (i & 4) | (i & 1) << 1 | (i & 2) >> 1; };
  const auto in_update = [](int i) { return i / 2 + i % 2 * 4; };
  const int column = lane_index() / 4, pair = lane_index() % 4;

  Fragment<RealOf<T>> dots[2] = {}, weighted = {};
#pragma unroll
  for (int g = 0; g < GROUPS; ++g) {
    const Two v = *reinterpret_cast<const Two*>(&block.v[in_dots(column)][8 * g + 2 * pair]);
    add_product(dots[g % 2], z[g], conj(v.first), conj(v.second));
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) dots[0].entries[i] = -dots[0].entries[i] - dots[1].entries[i];
  const T* t = block.t[in_update(column)];
  add_product(weighted, dots[0], t[in_dots(2 * pair)], t[in_dots(2 * pair + 1)]);
#pragma unroll
  for (int g = 0; g < GROUPS; ++g)
    add_product(z[g], weighted, block.v[pair][8 * g + column], block.v[pair + 4][8 * g + column]);
}

// The lane's entries of Z, seen as real numbers.
template <class T>
struct LaneColumns {
  using Real = RealOf<T>;
  static constexpr int PER_WARP = REAL_COLUMNS_PER_WARP / (1 + IS_COMPLEX<T>),
                       APART = IS_COMPLEX<T> ? 1 : 8;

  Real* first;
  Offset stride;
  int n;
  bool exists[2];

  INLINE LaneColumns(T* z, int n, int columns, int warp)
      : stride(columns * (1 + IS_COMPLEX<T>)), n(n) {
    const int column = warp * PER_WARP + lane_index() / 4;
    first = reinterpret_cast<Real*>(z + column);
    exists[0] = column < columns, exists[1] = column + (IS_COMPLEX<T> ? 0 : 8) < columns;
  }

  // Asks for the warp's part of the BANDWIDTH rows from `top` on.
  INLINE void prefetch(int top) const {
#pragma unroll
    for (int i = 0; i < 2; ++i)
      if (const int row = top + 32 * i + lane_index(); row < n && exists[0])
        prefetch_to_l2(first + row * stride);
  }

  // visit(g, i, entry i of group g) over the BANDWIDTH rows from `top` on, where that exists.
  template <class Visit>
  INLINE void for_each(int top, Visit visit) const {
    top += lane_index() % 4 * 2;
#pragma unroll
    for (int g = 0; g < BANDWIDTH / 8; ++g)
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int row = top + 8 * g + i % 2;
        if (row < n && exists[i / 2]) visit(g, i, first[row * stride + i / 2 * APART]);
      }
  }

  INLINE void load(int top, Fragment<Real>* rows) const {
#pragma unroll
    for (int g = 0; g < BANDWIDTH / 8; ++g) rows[g] = {};
    for_each(top, [&](int g, int i, Real entry) { rows[g].entries[i] = entry; });
  }
};

// The blocks arrive in shared memory, BATCH at a time. With two buffers, they are a batch ahead.
template <class T, int BUFFERS>
struct BlockStream {
  static constexpr int BATCH = SweepBlock<T>::PER_PASS / 2;
  struct alignas(16) Chunk {
    char bytes[16];
  };

  SweepBlock<T>* shared;  // [BUFFERS][BATCH]
  const SweepBlock<T>*next, *end;

  INLINE void fetch(int buffer) {
    constexpr int CHUNKS = BATCH * sizeof(SweepBlock<T>) / sizeof(Chunk);
    if (next == end) return;
#pragma unroll
    for (int i = 0; i < CHUNKS; i += THREADS)
      if (i + THREADS <= CHUNKS || i + threadIdx.x < CHUNKS)
        start_copy(reinterpret_cast<Chunk*>(shared + buffer * BATCH) + i + threadIdx.x,
                   reinterpret_cast<const Chunk*>(next) + i + threadIdx.x);
    next += BATCH;
  }

  INLINE const SweepBlock<T>* take(int buffer) {
    if (BUFFERS == 1) __syncthreads(), fetch(buffer = 0);
    finish_copies();
    __syncthreads();
    if (BUFFERS == 2) fetch(1 - buffer);
    return shared + buffer * BATCH;
  }
};

// A pass follows the one before it down the same columns. Each report of progress costs a fence, so
// a pass reports whole legs of 2^leg_bits positions, and then what is left.
struct Progress {
  unsigned* legs;  // by ticket
  int ticket, per_pass, leg_bits;
  int known = ticket < per_pass ? 1 << 30 : 0;  // positions that the pass before has stored

  INLINE void await(int positions) {
    while (known < positions)
      if ((known = load_acquire(legs + ticket - per_pass) << leg_bits) < positions) keep_waiting();
  }
  INLINE bool ends_leg(int stored) const {
    return stored > 0 && stored >> leg_bits << leg_bits == stored;
  }
  // Every thread's stores must lie before a barrier.
  INLINE void report() const {
    if (threadIdx.x == 0) increment_release(legs + ticket);
  }
};

// A block takes one pass over one slab of columns. Blocks draw tickets, so the one that a block
// waits for is already running, however few of them the card holds at once.
template <class T, int BUFFERS>
__global__ void __launch_bounds__(THREADS, 2)
    reflect_sweeps(const SweepBlock<T>* blocks, int passes, int n, int columns, T* z, int per_pass,
                   int leg_bits, unsigned* tickets, unsigned* legs) {
  constexpr int GROUPS = BANDWIDTH / 8, BATCH = BlockStream<T, BUFFERS>::BATCH;
  auto* shared = dynamic_shared<SweepBlock<T>>(BUFFERS * BATCH);
  // The last buffer is free until the first take.
  unsigned& drawn = *reinterpret_cast<unsigned*>(shared + (BUFFERS - 1) * BATCH);
  if (threadIdx.x == 0) drawn = atomicAdd(tickets, 1u);
  __syncthreads();
  const int ticket = drawn, pass = passes - 1 - ticket / per_pass;
  const int slabs = ceil_div(columns, WARPS * LaneColumns<T>::PER_WARP);
  const Offset matrix = ticket % per_pass / slabs;
  const LaneColumns<T> own(z + matrix * n * columns, n, columns,
                           ticket % slabs * WARPS + warp_index());
  blocks += matrix * SweepBlock<T>::before_pass(n, passes);
  BlockStream<T, BUFFERS> stream = {shared, blocks + SweepBlock<T>::before_pass(n, pass),
                                    blocks + SweepBlock<T>::before_pass(n, pass + 1)};
  if (BUFFERS == 2) stream.fetch(0);

  const int start = 1 + pass * BANDWIDTH, positions = ceil_div(n - start, BANDWIDTH);
  Progress progress = {legs, ticket, per_pass, leg_bits};
  Fragment<RealOf<T>> window[2 * GROUPS];
  own.load(start, window + GROUPS);  // the pass before starts a position lower
#pragma unroll 1
  for (int position = 0; position < positions; ++position) {
#pragma unroll
    for (int g = 0; g < GROUPS; ++g) window[g] = window[GROUPS + g];
    progress.await(min(position + 1, positions - 1));
    own.load(start + (position + 1) * BANDWIDTH, window + GROUPS);
    own.prefetch(start + (position + 2) * BANDWIDTH);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const SweepBlock<T>* batch = stream.take(half);
      if (half == 1 && progress.ends_leg(position)) progress.report();  // once stores have landed
#pragma unroll
      for (int i = 0; i < BATCH; ++i) reflect(window + GROUPS - 1 - half * BATCH - i, batch[i]);
    }
    own.for_each(start + position * BANDWIDTH,
                 [&](int g, int i, RealOf<T>& entry) { entry = window[g].entries[i]; });
  }
  __syncthreads();
  progress.report();
}
