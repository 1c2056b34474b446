// Back-transformation with the eigenvectors in registers: Z = H_0 H_1 ... Z, from the right.
//
// A group of LANES lanes holds COLUMNS whole columns, ROWS rows to a lane. The block streams the
// reflectors through shared memory. No triangular factor is formed, and Z is read and written once.
#include "collective.cuh"
#include "scaling.cuh"

template <class T, int LANES, int ROWS, int COLUMNS, int THREADS>
struct ColumnSlab {
  // A lane's rows come in runs of one 16-byte load. The runs of all lanes make a stripe.
  static constexpr int RUN = 16 / sizeof(T), STRIPE = LANES * RUN, STRIPES = ROWS / RUN;
  static constexpr int HEIGHT = LANES * ROWS, WIDTH = THREADS / LANES * COLUMNS;
  static_assert(ROWS % RUN == 0);

  static constexpr INLINE int chunk_length(int length) {
    return length * HEIGHT * sizeof(T) <= 20 << 10 ? length : chunk_length(length / 2);
  }
  static constexpr int CHUNK = chunk_length(STRIPE < 32 ? STRIPE : 32);

  struct alignas(16) Run {
    T entries[RUN];
  };
  struct Chunk {
    Run reflectors[CHUNK][STRIPES][LANES];
    T tau[CHUNK];
  };

  Chunk (&chunks)[2];
  const T *reflectors, *tau;
  const int n;
  T z[ROWS][COLUMNS];

  static INLINE int row(int r) { return r / RUN * STRIPE + threadIdx.x % LANES * RUN + r % RUN; }

  // Rows from n on are never fetched, and must count as zero.
  INLINE void clear_padding() {
    for (int t = warp_index(); t < 2 * CHUNK; t += THREADS / 32) {
      T* entries = reinterpret_cast<T*>(chunks[t / CHUNK].reflectors[t % CHUNK]);
      for (int i = n + lane_index(); i < HEIGHT; i += 32) entries[i] = 0;
    }
  }

  INLINE void fetch(int chunk) {
    constexpr int ALONG = THREADS / CHUNK > 32 ? THREADS / CHUNK : 32;
    Chunk& to = chunks[chunk % 2];
    const int first = chunk * CHUNK, count = min(CHUNK, n - 1 - first);
    for (int t = threadIdx.x / ALONG; t < count; t += THREADS / ALONG) {
      T* entries = reinterpret_cast<T*>(to.reflectors[t]);
      const T* from = reflectors + Offset(first + t) * n;
#pragma unroll 4
      for (int i = first / STRIPE * STRIPE + threadIdx.x % ALONG; i < n; i += ALONG)
        start_copy(entries + i, from + i);
    }
    if (threadIdx.x < count) start_copy(to.tau + threadIdx.x, tau + first + threadIdx.x);
  }

  // One reflector, which is zero above stripe FIRST.
  template <int FIRST>
  INLINE void reflect(const Run (&stored)[STRIPES][LANES], T factor) {
    constexpr int CHAINS = COLUMNS >= 4 ? 1 : 4 / COLUMNS;  // independent sums hide latency
    Run h[STRIPES];
    T dots[COLUMNS][CHAINS] = {};
#pragma unroll
    for (int s = FIRST; s < STRIPES; ++s) h[s] = stored[s][threadIdx.x % LANES];
#pragma unroll
    for (int r = FIRST * RUN; r < ROWS; ++r)
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c)
        dots[c][r % CHAINS] = fma(h[r / RUN].entries[r % RUN], z[r][c], dots[c][r % CHAINS]);
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) dots[c][0] = factor * group_sum<LANES>(sum_of<CHAINS>(dots[c]));
#pragma unroll
    for (int r = FIRST * RUN; r < ROWS; ++r)
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c)
        z[r][c] = fma(-conj(h[r / RUN].entries[r % RUN]), dots[c][0], z[r][c]);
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
      for (int t = min(CHUNK, n - 1 - chunk * CHUNK) - 1; t >= 0; --t)
        reflect<FIRST>(from.reflectors[t], from.tau[t]);
    }
    if constexpr (FIRST > 0) reflect_from<FIRST - 1>(chunk);
  }
};

template <class T, int LANES, int ROWS, int COLUMNS, int THREADS>
__global__ void __launch_bounds__(THREADS)
    reflect_columns(const T* reflectors, const T* tau, int n, Strided<RealOf<T>> z, int columns,
                    T* out) {
  using Slab = ColumnSlab<T, LANES, ROWS, COLUMNS, THREADS>;
  const int slabs = ceil_div(columns, Slab::WIDTH), last_chunk = max(n - 2, 0) / Slab::CHUNK;
  const Offset matrix = blockIdx.x / slabs;
  const int left = blockIdx.x % slabs * Slab::WIDTH + threadIdx.x / LANES * COLUMNS;
  Slab slab = {static_shared<typename Slab::Chunk[2]>(), reflectors + matrix * n * n,
               tau + matrix * n, n};
  slab.fetch(last_chunk);
  slab.clear_padding();
#pragma unroll
  for (int r = 0; r < ROWS; ++r)
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      slab.z[r][c] = slab.row(r) < n && left + c < columns ? T(z(matrix, slab.row(r), left + c)) : T(0);

  slab.template reflect_from<Slab::STRIPES - 1>(last_chunk);

  out += matrix * n * columns + left;
#pragma unroll
  for (int r = 0; r < ROWS; ++r)
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c)
      if (slab.row(r) < n && left + c < columns) out[slab.row(r) * columns + c] = slab.z[r][c];
}
