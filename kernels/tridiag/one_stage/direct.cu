// The back-transformation Z = H_0 H_1 ... Z one reflector at a time, from the last (LAPACK: unm2r).
//
// A block holds a *slab* of whole columns of Z in registers, and streams the reflectors past it
// through shared memory. No triangular factor is formed, and Z is read and written once.
#include "common/views.cuh"
#include "tridiag/one_stage/columns.cuh"

template <class T, int LANES, int ROWS, int COLUMNS, int THREADS>
struct ColumnSlab {
  using Held = HeldColumns<T, LANES, ROWS, COLUMNS>;
  static constexpr int STRIPE = Held::STRIPE, HEIGHT = LANES * ROWS,
                       WIDTH = THREADS / LANES * COLUMNS;

  static constexpr INLINE int chunk_length(int length) {
    return length * HEIGHT * sizeof(T) <= 20 << 10 ? length : chunk_length(length / 2);
  }
  static constexpr int CHUNK = chunk_length(STRIPE < 32 ? STRIPE : 32);

  struct alignas(16) Chunk {
    T reflectors[CHUNK][HEIGHT], tau[CHUNK];
  };

  Chunk (&chunks)[2];
  const T *reflectors, *tau;
  const int n, total;  // rows, and reflectors
  Held held;

  // Rows from n on are never fetched, and must count as zero.
  INLINE void clear_padding() {
    for (int t = warp_index(); t < 2 * CHUNK; t += THREADS / 32) {
      T* entries = chunks[t / CHUNK].reflectors[t % CHUNK];
      for (int i = n + lane_index(); i < HEIGHT; i += 32) entries[i] = 0;
    }
  }

  INLINE void fetch(int chunk) {
    constexpr int ALONG = THREADS / CHUNK > 32 ? THREADS / CHUNK : 32;
    Chunk& to = chunks[chunk % 2];
    const int first = chunk * CHUNK, count = min(CHUNK, total - first);
    for (int t = threadIdx.x / ALONG; t < count; t += THREADS / ALONG) {
      T* entries = to.reflectors[t];
      const T* from = reflectors + Offset(first + t) * n;
#pragma unroll 4
      for (int i = first / STRIPE * STRIPE + threadIdx.x % ALONG; i < n; i += ALONG)
        start_copy(entries + i, from + i);
    }
    if (threadIdx.x < count) start_copy(to.tau + threadIdx.x, tau + first + threadIdx.x);
  }

  // The reflectors that start in stripe FIRST or above it.
  template <int FIRST>
  INLINE void reflect_from(int chunk) {
    for (; chunk >= FIRST * STRIPE / CHUNK; --chunk) {
      finish_copies();
      __syncthreads();
      if (chunk > 0) fetch(chunk - 1);
      const Chunk& from = chunks[chunk % 2];
#pragma unroll 1
      for (int t = min(CHUNK, total - chunk * CHUNK) - 1; t >= 0; --t)
        held.template reflect<FIRST>(from.reflectors[t], from.tau[t]);
    }
    if constexpr (FIRST > 0) reflect_from<FIRST - 1>(chunk);
  }
};

template <class T, int LANES, int ROWS, int COLUMNS, int THREADS>
__global__ void __launch_bounds__(THREADS)
    reflect_columns(const T* reflectors, const T* tau, int n, int total, Strided<RealOf<T>> z,
                    int columns, T* out) {
  using Slab = ColumnSlab<T, LANES, ROWS, COLUMNS, THREADS>;
  const int slabs = ceil_div(columns, Slab::WIDTH), last_chunk = max(total - 1, 0) / Slab::CHUNK;
  const Offset matrix = blockIdx.x / slabs;
  const int left = blockIdx.x % slabs * Slab::WIDTH + threadIdx.x / LANES * COLUMNS;
  Slab slab = {static_shared<typename Slab::Chunk[2]>(), reflectors + matrix * n * n,
               tau + matrix * n, n, total};
  slab.fetch(last_chunk);
  slab.clear_padding();
#pragma unroll
  for (int r = 0; r < ROWS; ++r)
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      slab.held.z[r][c] = slab.held.row(r) < n && left + c < columns
                              ? T(z(matrix, slab.held.row(r), left + c))
                              : T(0);

  slab.template reflect_from<Slab::Held::STRIPES - 1>(last_chunk);

  out += matrix * n * columns + left;
#pragma unroll
  for (int r = 0; r < ROWS; ++r)
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      if (slab.held.row(r) < n && left + c < columns)
        out[slab.held.row(r) * columns + c] = slab.held.z[r][c];
}

// A warp fills one row of a batch of identities.
template <class T>
__global__ void set_identity(Offset total_rows, int n, T* q) {
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index();
  for (int j = lane_index(); row < total_rows && j < n; j += 32)
    q[row * n + j] = RealOf<T>(j == row % n);
}
