// Applies the reflectors of the chase to Z, on the tensor cores.
//
// A warp takes a few columns. In each pass it slides a window of PASS_SWEEPS + BANDWIDTH rows down
// them, in its registers. A pass reads and writes Z once, and with fewer sweeps that would bound it.
#include "common/scales.cuh"
#include "tridiag/two_stage/blocks.cuh"

constexpr int THREADS = 128, WARPS = THREADS / 32, BATCH = 4;
constexpr int REAL_COLUMNS_PER_WARP = 16;  // a complex column counts as two

// A warp forms the T of one block (LAPACK: larft), and leaves it as a FactoredBlock.
template <class T>
__global__ void __launch_bounds__(THREADS) factor_sweeps(SweepBlock<T>* blocks, Offset count) {
  constexpr int SWEEPS = SweepBlock<T>::SWEEPS, PAIRS = (BANDWIDTH + SWEEPS) / 2;
  static_assert(sizeof(FactoredBlock<T>) == sizeof(SweepBlock<T>));
  struct Shared {
    T v[SWEEPS][BANDWIDTH + 2], square[SWEEPS][SWEEPS + 1];  // V^H V, and then -T
  };
  auto& [v, square] = static_shared<Shared[WARPS]>()[warp_index()];
  const Offset index = Offset(blockIdx.x) * WARPS + warp_index();
  const int lane = lane_index();
  if (index >= count) return;
#pragma unroll
  for (int k = 0; k < SWEEPS; ++k)
    for (int i = lane; i <= BANDWIDTH; i += 32) start_copy(&v[k][i], &blocks[index].rows[k][i]);
  finish_copies();
  __syncwarp();
  for (int entry = lane; entry < SWEEPS * SWEEPS / 2; entry += 32) {
    const int one = entry % SWEEPS, other = (one + 1 + entry / SWEEPS) % SWEEPS;
    const int l = min(one, other), k = max(one, other);
    T sum = 0;
#pragma unroll 8
    for (int i = k - l; i < BANDWIDTH; ++i) sum = fma(conj(v[l][i]), v[k][i - (k - l)], sum);
    square[l][k] = sum;
  }
  __syncwarp();
  T own[SWEEPS];
#pragma unroll
  for (int k = 0; k < SWEEPS; ++k) {
    T sum = k == lane;
#pragma unroll
    for (int l = 0; l < k; ++l) sum = fma(own[l], square[l][k], sum);
    own[k] = -v[k][BANDWIDTH] * sum;
  }
  __syncwarp();
#pragma unroll
  for (int k = 0; k < SWEEPS; ++k)
    if (lane < SWEEPS) square[lane][k] = own[k];
  __syncwarp();
  for (int pair = lane; pair < SWEEPS * PAIRS; pair += 32) {
    const int k = pair / PAIRS, i = pair % PAIRS * 2;
    const T* first = i < BANDWIDTH ? &v[k][(i - k) & (BANDWIDTH - 1)] : &square[k][i - BANDWIDTH];
    const T* second = i + 1 == k ? v[k] : first + 1;
    reinterpret_cast<FactoredBlock<T>&>(blocks[index]).set(k, i, *first, *second);
  }
}

// The lane's entries of Z, seen as real numbers. In single precision they are scaled on their way.
template <class T>
struct LaneColumns {
  using Real = RealOf<T>;
  static constexpr int PER_WARP = REAL_COLUMNS_PER_WARP / (1 + IS_COMPLEX<T>),
                       APART = IS_COMPLEX<T> ? 1 : 8;
  static constexpr bool IS_SPLIT = sizeof(Real) == 4;

  Real* first;
  int stride, n;
  bool exists[2];
  float scales[2] = {1, 1};

  INLINE LaneColumns(T* z, const float* all_scales, int n, int columns, int warp)
      : stride(columns * (1 + IS_COMPLEX<T>)), n(n) {
    const int column = warp * PER_WARP + lane_index() / 4;
    first = reinterpret_cast<Real*>(z + column);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int own = column + (IS_COMPLEX<T> ? 0 : APART * i);
      exists[i] = own < columns;
      if (IS_SPLIT && exists[i]) scales[i] = all_scales[own];
    }
  }

  // Asks for the warp's part of the BANDWIDTH rows from `top` on.
  INLINE void prefetch(int top) const {
#pragma unroll
    for (int i = 0; i < 2; ++i)
      if (const int row = top + 32 * i + lane_index(); row < n && exists[0])
        prefetch_to_l2(first + Offset(row) * stride);
  }

  // visit(g, i, entry i of group g) over the BANDWIDTH rows from `top` on, where that exists.
  template <class Visit>
  INLINE void for_each(int top, Visit visit) const {
    top += lane_index() % 4 * 2;
    const int rows[] = {exists[0] ? n - top : 0, exists[1] ? n - top : 0};
    Real* row = first + Offset(top) * stride;
#pragma unroll
    for (int r = 0; r < BANDWIDTH / 4; row += r++ % 2 ? 7 * stride : stride)
#pragma unroll
      for (int i = 0; i < 2; ++i)
        if (r / 2 * 8 + r % 2 < rows[i]) visit(r / 2, 2 * i + r % 2, row[i * APART]);
  }

  INLINE void load(int top, Fragment<Real>* rows) const {
#pragma unroll
    for (int g = 0; g < BANDWIDTH / 8; ++g) rows[g] = {};
    for_each(top, [&](int g, int i, Real entry) { rows[g].entries[i] = entry; });
#pragma unroll
    for (int i = 0; i < BANDWIDTH / 2 && IS_SPLIT; ++i)
      rows[i / 4].entries[i % 4] = multiply_no_ftz(rows[i / 4].entries[i % 4], Real(scales[i % 4 / 2]));
  }
  INLINE void store(int top, const Fragment<Real>* rows) const {
    for_each(top, [&](int g, int i, Real& entry) {
      const Real own = rows[g].entries[i];
      entry = IS_SPLIT ? multiply_no_ftz(own, Real(inverse_scale(scales[i / 2]))) : own;
    });
  }
};

// The blocks arrive in shared memory, BATCH at a time. With two buffers, they are a batch ahead.
template <class T, int BUFFERS>
struct BlockStream {
  struct alignas(16) Chunk {
    char bytes[16];
  };

  FactoredBlock<T>* shared;  // [BUFFERS][BATCH]
  const FactoredBlock<T>*next, *end;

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

  INLINE const FactoredBlock<T>* take(int buffer) {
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
__global__ void __launch_bounds__(THREADS, sizeof(T) == 4 ? 3 : 2)
    reflect_sweeps(const FactoredBlock<T>* blocks, int passes, int n, int columns, T* z,
                   const float* scales, int per_pass, int leg_bits, unsigned* tickets,
                   unsigned* legs) {
  using Layout = SweepBlock<T>;
  constexpr int GROUPS = BANDWIDTH / 8, KEPT = PASS_SWEEPS / 8;
  auto* shared = dynamic_shared<FactoredBlock<T>>(BUFFERS * BATCH);
  // The last buffer is free until the first take.
  unsigned& drawn = *reinterpret_cast<unsigned*>(shared + (BUFFERS - 1) * BATCH);
  if (threadIdx.x == 0) drawn = atomicAdd(tickets, 1u);
  __syncthreads();
  const int ticket = drawn, pass = passes - 1 - ticket / per_pass;
  const int slabs = ceil_div(columns, WARPS * LaneColumns<T>::PER_WARP);
  const Offset matrix = ticket % per_pass / slabs;
  const LaneColumns<T> own(z + matrix * n * columns, scales + matrix * columns, n, columns,
                           ticket % slabs * WARPS + warp_index());
  blocks += matrix * Layout::before_pass(n, passes);
  BlockStream<T, BUFFERS> stream = {shared, blocks + Layout::before_pass(n, pass),
                                    blocks + Layout::before_pass(n, pass + 1)};
  if (BUFFERS == 2) stream.fetch(0);

  const int start = 1 + pass * PASS_SWEEPS, positions = ceil_div(n - start, BANDWIDTH);
  Progress progress = {legs, ticket, per_pass, leg_bits};
  Fragment<RealOf<T>> window[KEPT + GROUPS];
  own.load(start, window + GROUPS);  // the pass before starts two positions lower
  own.load(start + BANDWIDTH, window + KEPT);
#pragma unroll 1
  for (int position = 0; position < positions; ++position) {
    const int top = start + position * BANDWIDTH;
#pragma unroll
    for (int g = 0; g < KEPT; ++g) window[g] = window[GROUPS + g];
    progress.await(min(position + 1, positions - 2));
    own.load(top + PASS_SWEEPS, window + KEPT);
    const FactoredBlock<T>* batch;
#pragma unroll
    for (int i = 0; i < Layout::PER_PASS; ++i) {
      if (i % BATCH == 0) batch = stream.take(i / BATCH % 2);
      if (i == BATCH && progress.ends_leg(position)) progress.report();  // once stores have landed
      if (i == Layout::PER_PASS / 2) own.prefetch(top + PASS_SWEEPS + BANDWIDTH);
      batch[i % BATCH].reflect(window + KEPT - (i + 1) * Layout::SWEEPS / 8);
    }
    own.store(top, window);
  }
  __syncthreads();
  progress.report();
}
