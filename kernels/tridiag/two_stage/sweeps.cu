// Applies the reflectors of the bulge chase to the eigenvectors Z, on the tensor cores.
//
// A *pass* applies PASS_SWEEPS sweeps of the chase, and reads and writes Z once. With fewer sweeps
// to a pass, memory would bound the speed. A warp takes a few columns of Z, and slides a window
// down them, of six *strips* of STRIP rows. Each step applies STRIP sweeps, which touch only three
// strips (#). The other three wait in shared memory, which frees enough registers for three warps
// to share a tensor core:
//
//       strip   0  1  2  3  4  5
//      step 0   .  .  .  #  #  #   4 and 5 have just been loaded
//           1   .  .  #  #  #  .
//           2   .  #  #  #  .  .
//           3   #  #  #  .  .  .   0 and 1 are then stored, and the window moves on by two
//
// With FORWARD, the kernel multiplies a matrix by the reflectors from the right, in the order in
// which the chase made them. Transposed, and with each row read from its end, that is the same
// walk: a row of the matrix takes the place of a column of Z, and `factor_sweeps` has mirrored the
// blocks of reflectors. The difference is that all passes then start at the same entry, and each
// ends sooner than the one before, so a pass must store its last window.
#include "common/scales.cuh"
#include "tridiag/two_stage/blocks.cuh"

using namespace shapes::SweepPass;
constexpr int STEPS = PASS_SWEEPS / STRIP, GROUPS = STRIP / 8;

template <class T>
struct Task {
  T* z;  // from the pass's first row and the slab's first column on
  const float* scales;
  const FactoredBlock<T>* blocks;
  unsigned* progress;            // how many intervals it has finished
  int rows, columns, positions;  // FORWARD, `rows` counts those at the start that do not exist
};

// The lane's entries of Z, seen as real numbers. In single precision they are scaled on their way.
// They bypass L1, from which they would drive out the spilled registers. A lane's two numbers of a
// row are PAIRED where that is aligned, and otherwise 8 apart.
template <class T, bool PAIRED>
struct LaneColumns {
  using Real = RealOf<T>;
  static constexpr int PARTS = 1 + IS_COMPLEX<T>, PER_WARP = REAL_COLUMNS_PER_WARP / PARTS,
                       APART = PAIRED ? 1 : 8;
  static constexpr bool IS_SPLIT = sizeof(Real) == 4;

  Real* first;
  int stride, n;
  bool exists[2];
  float scales[2] = {1, 1};

  INLINE LaneColumns(const Task<T>& task, int columns)
      : stride(opaque(columns) * PARTS), n(task.rows) {
    const unsigned thread = opaque(threadIdx.x);
    const int column = thread / 32 * PER_WARP + thread % 32 / 4 * (PAIRED ? 2 / PARTS : 1);
    first = reinterpret_cast<Real*>(task.z + column);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int own = column + APART * i / PARTS;
      exists[i] = own < task.columns;
      if (IS_SPLIT && exists[i]) scales[i] = task.scales[own];
    }
  }

  // Asks for the warp's part of the BANDWIDTH rows from `top` on.
  INLINE void prefetch(int top) const {
#pragma unroll
    for (int i = 0; i < 2; ++i)
      if (const int row = top + 32 * i + lane_index(); row < n && exists[0])
        prefetch_to_l2(first + Offset(row) * stride);
  }

  // visit(both entries, whether each exists, the first's address) for each of its rows of a strip.
  template <class Visit>
  INLINE void for_each(int top, Fragment<Real>* strip, Visit visit) const {
    top += lane_index() % 4 * 2;
    const int rows[] = {exists[0] ? n - top : 0, exists[1] ? n - top : 0};
    Real* row = first + Offset(top) * stride;
#pragma unroll
    for (int r = 0; r < 2 * GROUPS; row += r++ % 2 ? 7 * stride : stride) {
      Real* const own = strip[r / 2].entries + r % 2;
      visit(own[0], own[2], r / 2 * 8 + r % 2 < rows[0], r / 2 * 8 + r % 2 < rows[1], row);
    }
  }

  static INLINE Real times(Real x, float scale) {
    return IS_SPLIT ? multiply_no_ftz(x, Real(scale)) : x;
  }

  INLINE void load(int top, Fragment<Real>* strip) const {
    for_each(top, strip, [&](Real& x, Real& y, bool has_x, bool has_y, Real* at) {
      x = y = 0;
      if (PAIRED && has_x) load_pair(at, x, y);
      if (!PAIRED && has_x) x = __ldcg(at);
      if (!PAIRED && has_y) y = __ldcg(at + APART);
      x = times(x, scales[0]), y = times(y, scales[1]);
    });
  }
  INLINE void store(int top, Fragment<Real>* strip) const {
    for_each(top, strip, [&](Real x, Real y, bool has_x, bool has_y, Real* at) {
      x = times(x, inverse_scale(scales[0])), y = times(y, inverse_scale(scales[1]));
      if (PAIRED && has_x) store_pair(at, x, y);
      if (!PAIRED && has_x) __stcg(at, x);
      if (!PAIRED && has_y) __stcg(at + APART, y);
    });
  }
};

// The same for a FORWARD pass. Row r of a strip lies r entries before the start of the pass, so a
// lane's two rows are a pair in memory. The matrix is unitary, and one scale serves all its rows.
template <class T>
struct LaneRows {
  using Real = RealOf<T>;
  static constexpr int PARTS = 1 + IS_COMPLEX<T>, PER_WARP = REAL_COLUMNS_PER_WARP / PARTS;
  static constexpr Real SCALE = sizeof(Real) == 4 ? 0x1p13 : 1;

  T* first;
  int stride, missing, columns;

  INLINE LaneRows(const Task<T>& task, int stride) : stride(opaque(stride)), missing(task.rows) {
    const unsigned thread = opaque(threadIdx.x);
    const int column = thread / 32 * PER_WARP + thread % 32 / 4;
    first = task.z + Offset(column) * stride, columns = task.columns - column;
  }

  INLINE void prefetch(int top) const {
    constexpr int LINE = 128 / sizeof(T), LINES = BANDWIDTH / LINE;
#pragma unroll
    for (int i = 0; i < LINES * PER_WARP / 8; i += 4) {
      const int line = i + lane_index() % 4, row = top + line % LINES * LINE;
      if (row >= missing && line / LINES * 8 < columns)
        prefetch_to_l2(first + (line / LINES * 8 * stride - row));
    }
  }

  // visit(two numbers, whether they exist, their address) for each pair of a strip.
  template <class Visit>
  INLINE void for_each(int top, Fragment<Real>* strip, Visit visit) const {
    top += lane_index() % 4 * 2;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      T* const start = first + (IS_COMPLEX<T> ? -i - top : 8 * i * stride - 1 - top);
#pragma unroll
      for (int group = 0; group < GROUPS; ++group) {
        Real *const own = strip[group].entries, *const at =
                                                    reinterpret_cast<Real*>(start - 8 * group);
        if constexpr (IS_COMPLEX<T>)
          visit(own[i], own[2 + i], columns > 0 && top + 8 * group + i >= missing, at);
        else
          visit(own[2 * i + 1], own[2 * i], columns > 8 * i && top + 8 * group >= missing, at);
      }
    }
  }

  INLINE void load(int top, Fragment<Real>* strip) const {
    for_each(top, strip, [&](Real& x, Real& y, bool exist, Real* at) {
      x = y = 0;
      if (exist) load_pair(at, x, y);
      x *= SCALE, y *= SCALE;
    });
  }
  INLINE void store(int top, Fragment<Real>* strip) const {
    for_each(top, strip, [&](Real x, Real y, bool exist, Real* at) {
      if (exist) store_pair(at, x * (1 / SCALE), y * (1 / SCALE));
    });
  }
};

template <class T, bool PAIRED, bool FORWARD>
INLINE auto lane_entries(const Task<T>& task, int stride) {
  if constexpr (FORWARD)
    return LaneRows<T>(task, stride);
  else
    return LaneColumns<T, PAIRED>(task, stride);
}

// HELD strips in registers, and a queue of as many in shared memory.
template <class Real>
struct Strips {
  static constexpr int VECTORS = GROUPS * sizeof(Fragment<Real>) / 16;
  using Queue = Vector<Real>[HELD][VECTORS][32];

  Fragment<Real> held[HELD * GROUPS] = {};

  // The last strip joins the queue, and the oldest one there becomes the first.
  INLINE void move_up(Queue& queue, unsigned step) {
    constexpr int LENGTH = Vector<Real>::LENGTH;
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
      Vector<Real>& slot = queue[step % HELD][v][lane_index()];
      const Vector<Real> waiting = slot;
      Vector<Real> leaving;
#pragma unroll
      for (int k = 0; k < LENGTH; ++k) {
        const int i = v * LENGTH + k;
        const auto of = [&](int strip) -> Real& {
          return held[strip * GROUPS + i / 4].entries[i % 4];
        };
        leaving.entries[k] = of(2), of(2) = of(1), of(1) = of(0), of(0) = waiting.entries[k];
      }
      slot = leaving;
    }
  }
};

// The blocks arrive in shared memory in batches. With two buffers, they are a batch ahead.
template <class T, int BUFFERS, bool FORWARD>
struct BlockStream {
  static constexpr int BATCH = StagedBlocks<T>::COUNT, SWEEPS = BATCH * SweepBlock<T>::SWEEPS;
  static constexpr int PER_STEP = STRIP / SWEEPS;

  StagedBlocks<T> buffers[BUFFERS];

  INLINE void fetch(const Task<T>& task, unsigned batch) {
    if (batch >= task.positions * STEPS * PER_STEP) return;
    const auto* first = FORWARD ? task.blocks - (batch + 1) * BATCH : task.blocks + batch * BATCH;
    buffers[batch % BUFFERS].fetch(first, opaque(threadIdx.x));
  }

  INLINE const StagedBlocks<T>& take(const Task<T>& task, unsigned batch) {
    if (BUFFERS == 1) __syncthreads(), fetch(task, batch);
    finish_copies();
    buffers[batch % BUFFERS].unfold(opaque(threadIdx.x));
    __syncthreads();
    if (BUFFERS == 2) fetch(task, batch + 1);
    return buffers[batch % BUFFERS];
  }
};

// A block takes one pass over one *slab* of columns, and follows the block that takes the pass
// before down the same slab. A block learns its work by drawing a *ticket* from an atomic counter,
// so the block that it waits for is already running, however few blocks the card holds at once.
//
// progress[ticket] tells how far a block has come. Each report costs a fence, so a block reports
// only after every 2^interval_bits moves of its window, and at its end.
template <class T, int BUFFERS, bool PAIRED, int SHARED_BYTES, bool FORWARD = false>
__global__ void __launch_bounds__(THREADS, sizeof(T) == 8 && IS_COMPLEX<T> ? 2 : 3)
    reflect_sweeps(const FactoredBlock<T>* blocks, int passes, int n, RowsBatch<T> z,
                   const float* scales, int per_pass, int interval_bits, unsigned* tickets,
                   unsigned* progress) {
  using Layout = SweepBlock<T>;
  using Stream = BlockStream<T, BUFFERS, FORWARD>;
  struct Shared {
    Stream stream;
    typename Strips<RealOf<T>>::Queue queues[WARPS];
    Task<T> task;
  };
  static_assert(sizeof(Shared) == SHARED_BYTES);
  Shared& shared = *dynamic_shared<Shared>();
  Stream& stream = shared.stream;
  Task<T>& task = shared.task;
  if (threadIdx.x == 0) {
    constexpr int SLAB = WARPS * LaneRows<T>::PER_WARP;
    const int ticket = atomicAdd(tickets, 1u);
    const int columns = FORWARD ? z.rows : z.columns;
    const int pass = FORWARD ? ticket / per_pass : passes - 1 - ticket / per_pass;
    const int slabs = ceil_div(columns, SLAB), left = ticket % slabs * SLAB;
    const int top = 1 + pass * PASS_SWEEPS;
    const Offset matrix = ticket % per_pass / slabs;
    const int end = ceil_div(n - 1, BANDWIDTH) * BANDWIDTH + PASS_SWEEPS;  // of every first window
    task = {
        (FORWARD ? z[matrix].from(left, end - 1) : z[matrix].from(top, left)).data,
        scales + matrix * columns + left,
        blocks + matrix * Layout::before_pass(n, passes) + Layout::before_pass(n, pass + FORWARD),
        progress + ticket,
        FORWARD ? end - int(z.columns) : n - top,
        columns - left,
        ceil_div(n - top, BANDWIDTH)};
  }
  for (auto& buffer : stream.buffers) buffer.clear(threadIdx.x);
  __syncthreads();
  if (BUFFERS == 2) stream.fetch(task, 0);

  const auto entries = [&] { return lane_entries<T, PAIRED, FORWARD>(task, z.row_stride); };
  const auto await_interval = [&](int position) {
    if (task.progress < progress + per_pass) return;
    const int needed = FORWARD ? min(position + (1 << interval_bits), task.positions) + 2
                               : min(position + 1, task.positions - 2);
    poll([&] { return int(load_acquire(task.progress - per_pass) << interval_bits) >= needed; });
  };

  // Unless FORWARD, the pass before starts below these four strips.
  if (FORWARD) await_interval(0);
  Strips<RealOf<T>> strips;
  auto& held = strips.held;
#pragma unroll 1
  for (int i = 0; i < HELD; ++i) {
    entries().load((HELD - 1 - i) * STRIP, held + 2 * GROUPS);
    strips.move_up(shared.queues[warp_index()], i);
  }
  entries().load(HELD * STRIP, held);

#pragma unroll 1
  for (unsigned step = 0; step < task.positions * STEPS; ++step) {
    const int position = step / STEPS, top = position * BANDWIDTH;
    const bool starts_interval = position >> interval_bits << interval_bits == position;
    if (step % STEPS == 0) {
      if (starts_interval) await_interval(position);
      const auto own = entries();
      own.load(top + 4 * STRIP, held + GROUPS), own.load(top + 5 * STRIP, held + 2 * GROUPS);
    }
    // By now all threads' stores lie before a barrier, and have had time to land.
    if (step % STEPS == 1 && starts_interval && position > 0 && threadIdx.x == 0)
      increment_release(task.progress);
    if (step % STEPS == 2 && (!FORWARD || position + 1 < task.positions))
      entries().prefetch(top + 6 * STRIP);
#pragma unroll
    for (int i = 0; i < Stream::PER_STEP; ++i)
      stream.take(task, step * Stream::PER_STEP + i)
          .template reflect<FORWARD>(held + GROUPS - (i + 1) * Stream::SWEEPS / 8);
    step = opaque(step);
    if (step % STEPS == STEPS - 1) {
      const auto own = entries();
      const int top = step / STEPS * BANDWIDTH;
      own.store(top, held), own.store(top + STRIP, held + GROUPS);
    }
    strips.move_up(shared.queues[warp_index()], step);
  }
#pragma unroll 1
  for (int i = 0; FORWARD && i <= HELD; ++i) {
    entries().store(task.positions * BANDWIDTH + (HELD - i) * STRIP, held);
    strips.move_up(shared.queues[warp_index()], task.positions * STEPS + i);
  }
  __syncthreads();
  if (threadIdx.x == 0) increment_release(task.progress);
}
