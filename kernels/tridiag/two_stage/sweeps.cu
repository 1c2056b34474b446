// Applies the reflectors of the chase to Z, on the tensor cores.
//
// A warp takes a few columns. In each pass it slides a window of six strips of rows down them. A
// pass reads and writes Z once, and with fewer sweeps that would bound it. STRIP sweeps meet only
// three strips, so the others wait in shared memory, and three warps can share a tensor core:
//
//       strip   0  1  2  3  4  5
//      step 0   .  .  .  #  #  #   4 and 5 have just been loaded
//           1   .  .  #  #  #  .
//           2   .  #  #  #  .  .
//           3   #  #  #  .  .  .   0 and 1 are then stored, and the window moves on by two
#include "common/scales.cuh"
#include "tridiag/two_stage/blocks.cuh"

constexpr int THREADS = 128, WARPS = THREADS / 32;
constexpr int REAL_COLUMNS_PER_WARP = 16;  // a complex column counts as two
constexpr int STRIP = 32, HELD = 3, STEPS = PASS_SWEEPS / STRIP, GROUPS = STRIP / 8;

// A buffer takes two real blocks of reflectors, or a complex one.
INLINE constexpr int shared_bytes(int real_bytes, int buffers) {
  return real_bytes * (WARPS * HELD * STRIP * REAL_COLUMNS_PER_WARP +
                       buffers * 2 * block_sweeps(real_bytes) * (BANDWIDTH + block_sweeps(real_bytes)));
}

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

  // visit(g, i, whether it exists, its address) for entry i of each group g of a strip.
  template <class Visit>
  INLINE void for_each(int top, Visit visit) const {
    top = opaque(top) + lane_index() % 4 * 2;
    const int rows[] = {exists[0] ? n - top : 0, exists[1] ? n - top : 0};
    Real* row = first + Offset(top) * stride;
#pragma unroll
    for (int r = 0; r < 2 * GROUPS; row += r++ % 2 ? 7 * stride : stride)
#pragma unroll
      for (int i = 0; i < 2; ++i)
        visit(r / 2, 2 * i + r % 2, r / 2 * 8 + r % 2 < rows[i], row + i * APART);
  }

  INLINE void load(int top, Fragment<Real>* strip) const {
    for_each(top, [&](int g, int i, bool exists, Real* at) {
      const Real entry = exists ? *at : 0;
      strip[g].entries[i] = IS_SPLIT ? multiply_no_ftz(entry, Real(scales[i / 2])) : entry;
    });
  }
  INLINE void store(int top, const Fragment<Real>* strip) const {
    for_each(top, [&](int g, int i, bool exists, Real* at) {
      const Real own = strip[g].entries[i];
      if (exists) *at = IS_SPLIT ? multiply_no_ftz(own, Real(inverse_scale(scales[i / 2]))) : own;
    });
  }
};

// HELD strips in registers, and a queue of as many in shared memory.
template <class Real>
struct Strips {
  static constexpr int VECTORS = GROUPS * sizeof(Fragment<Real>) / 16;
  using Queue = Vector<Real>[HELD][VECTORS][32];

  Queue& queue;
  int oldest = 0;
  Fragment<Real> held[HELD * GROUPS] = {};

  // The last strip joins the queue, and the oldest one there becomes the first.
  INLINE void move_up() {
    constexpr int LENGTH = Vector<Real>::LENGTH;
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
      Vector<Real>& slot = queue[oldest][v][lane_index()];
      const Vector<Real> waiting = slot;
      Vector<Real> leaving;
#pragma unroll
      for (int k = 0; k < LENGTH; ++k) {
        const int i = v * LENGTH + k;
        const auto of = [&](int strip) -> Real& { return held[strip * GROUPS + i / 4].entries[i % 4]; };
        leaving.entries[k] = of(2), of(2) = of(1), of(1) = of(0), of(0) = waiting.entries[k];
      }
      slot = leaving;
    }
    oldest = oldest < HELD - 1 ? oldest + 1 : 0;
  }
};

// The blocks arrive in shared memory, BATCH at a time. With two buffers, they are a batch ahead.
template <class T, int BUFFERS>
struct BlockStream {
  static constexpr int BATCH = IS_COMPLEX<T> ? 1 : 2;
  using Chunk = Vector<float>;

  FactoredBlock<T> (&buffers)[BUFFERS][BATCH];
  const FactoredBlock<T>* next;
  int left, filling = 0;  // batches, and a buffer

  INLINE void fetch() {
    constexpr int CHUNKS = sizeof buffers[0] / sizeof(Chunk);
    if (left-- <= 0) return;
#pragma unroll
    for (int i = 0; i < CHUNKS; i += THREADS)
      if (i + THREADS <= CHUNKS || i + threadIdx.x < CHUNKS)
        start_copy_if(true, reinterpret_cast<Chunk*>(buffers[filling]) + i + threadIdx.x,
                      reinterpret_cast<const Chunk*>(next) + i + threadIdx.x);
    next += BATCH;
  }

  INLINE const FactoredBlock<T>* take() {
    const int filled = filling;
    if (BUFFERS == 1) __syncthreads(), fetch();
    finish_copies();
    __syncthreads();
    if (BUFFERS == 2) filling = 1 - filled, fetch();
    return buffers[filled];
  }
};

// A pass follows the one before it down the same columns. Each report of progress costs a fence, so
// a pass reports whole legs of 2^leg_bits positions, and then what is left.
struct Progress {
  unsigned* legs;  // by ticket
  int ticket, per_pass, leg_bits;
  int known = ticket < per_pass ? 1 << 30 : 0;  // positions that the pass before has stored

  INLINE void await(int positions) {
    if (known >= positions) return;
    poll([&] { return (known = load_acquire(legs + ticket - per_pass) << leg_bits) >= positions; });
    known = from_lane_zero(known);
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
__global__ void __launch_bounds__(THREADS, sizeof(T) == 4 ? 4 : 3)
    reflect_sweeps(const FactoredBlock<T>* blocks, int passes, int n, int columns, T* z,
                   const float* scales, int per_pass, int leg_bits, unsigned* tickets,
                   unsigned* legs) {
  using Layout = SweepBlock<T>;
  constexpr int BATCH = BlockStream<T, BUFFERS>::BATCH;
  struct Shared {
    FactoredBlock<T> buffers[BUFFERS][BATCH];
    typename Strips<RealOf<T>>::Queue queues[WARPS];
  };
  static_assert(sizeof(Shared) == shared_bytes(sizeof(RealOf<T>), BUFFERS));
  auto& shared = *dynamic_shared<Shared>();
  // The last buffer is free until the first take.
  unsigned& drawn = *reinterpret_cast<unsigned*>(shared.buffers[BUFFERS - 1]);
  if (threadIdx.x == 0) drawn = atomicAdd(tickets, 1u);
  __syncthreads();
  const int ticket = from_lane_zero(drawn), pass = passes - 1 - ticket / per_pass;
  const int slabs = ceil_div(columns, WARPS * LaneColumns<T>::PER_WARP);
  const int start = 1 + pass * PASS_SWEEPS, positions = ceil_div(n - start, BANDWIDTH);
  const Offset matrix = ticket % per_pass / slabs;
  const LaneColumns<T> own(z + matrix * n * columns, scales + matrix * columns, n, columns,
                           ticket % slabs * WARPS + warp_index());
  blocks += matrix * Layout::before_pass(n, passes) + Layout::before_pass(n, pass);
  BlockStream<T, BUFFERS> stream = {shared.buffers, blocks, positions * Layout::PER_PASS / BATCH};
  if (BUFFERS == 2) stream.fetch();

  // The pass before starts below these four strips.
  Strips<RealOf<T>> strips = {shared.queues[warp_index()]};
  auto& held = strips.held;
#pragma unroll 1
  for (int strip = HELD - 1; strip >= 0; --strip)
    own.load(start + strip * STRIP, held + 2 * GROUPS), strips.move_up();
  own.load(start + HELD * STRIP, held);

  Progress progress = {legs, ticket, per_pass, leg_bits};
#pragma unroll 1
  for (int position = 0; position < positions; ++position) {
    const int top = start + position * BANDWIDTH;
    progress.await(min(position + 1, positions - 2));
    own.load(top + 4 * STRIP, held + GROUPS), own.load(top + 5 * STRIP, held + 2 * GROUPS);
#pragma unroll 1
    for (int step = 0; step < STEPS; ++step) {
      if (step == 1 && progress.ends_leg(position)) progress.report();  // once stores have landed
      if (step == 2) own.prefetch(top + 6 * STRIP);
      const FactoredBlock<T>* batch;
#pragma unroll
      for (int i = 0; i < STRIP / Layout::SWEEPS; ++i) {
        if (i % BATCH == 0) batch = stream.take();
        batch[i % BATCH].reflect(held + GROUPS - (i + 1) * Layout::SWEEPS / 8);
      }
      if (step == STEPS - 1) own.store(top, held), own.store(top + STRIP, held + GROUPS);
      strips.move_up();
    }
  }
  __syncthreads();
  progress.report();
}
