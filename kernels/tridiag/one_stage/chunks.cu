// The back-transformation Z = H_0 H_1 ... Z in double precision (LAPACK: ormtr, unmtr), as
// chunks.cuh describes it. A chunk has 16 real reflectors, or 8 complex ones.
#include "tridiag/one_stage/chunks.cuh"

template <class T>
constexpr int CHUNK = REAL_REFLECTORS / (1 + IS_COMPLEX<T>);

// A product's right factor has two parts of 8 columns: the two halves of a real chunk, or the real
// and the imaginary parts of a complex one. at(part, i) is the lane's entry for its i-th term.
template <class T>
struct Factors {
  Vector<double> parts[2];

  template <class At>
  INLINE explicit Factors(At at) {
    if constexpr (IS_COMPLEX<T>) {
      const T first = at(0, 0), second = at(0, 1);
      parts[0] = {first.re, second.re}, parts[1] = {first.im, second.im};
    } else {
      parts[0] = {at(0, 0), at(0, 1)}, parts[1] = {at(1, 0), at(1, 1)};
    }
  }
};

// -T by squares of 8 x 8: the three of a real T that are not zero, or the parts of a complex T.
struct alignas(16) ChunkFactor {
  double squares[3][8][8];

  template <class T>
  INLINE void set(int i, int k, T entry) {
    if constexpr (IS_COMPLEX<T>)
      squares[0][i][k] = -entry.re, squares[1][i][k] = -entry.im;
    else if (i / 8 <= k / 8)
      squares[i / 8 + k / 8][i % 8][k % 8] = -entry;
  }
  INLINE Vector<double> right(int square) const {
    return reinterpret_cast<const Vector<double>*>(squares[square])[lane_index()];
  }
};

// A warp forms the T of one chunk.
template <class T>
__global__ void __launch_bounds__(32 * FACTOR_WARPS)
    factor_chunks(Reflectors<T> reflectors, ChunkFactor* factors) {
  constexpr int SIZE = CHUNK<T>;
  constexpr int RUN = 32;  // terms are added by 8, and then by RUN: see tridiag/runs.py
  const int n = reflectors.n, total = reflectors.total;
  const int chunks = ceil_div(total, SIZE), g = lane_index() / 4, t = lane_index() % 4;
  const Offset index = Offset(blockIdx.x) * FACTOR_WARPS + warp_index(), matrix = index / chunks;
  if (matrix >= reflectors.matrices) return;
  const int first = index % chunks * SIZE;
  const T* const own = reflectors.rows + (matrix * n + first + g) * n;
  Fragment<double> sums[2] = {};
  for (int start = first; start < n; start += RUN) {
    Fragment<double> run[2] = {};
#pragma unroll
    for (int j = 0; j < RUN; j += 8) {
      const Factors<T> h([&](int half, int i) {
        const int column = start + j + t + 4 * i;
        return first + 8 * half + g < total && column < n ? own[8 * half * n + column] : T(0);
      });
      for (int p = 0; p < 2; ++p) {
        Fragment<double> step = {};
        add_product(step, bit_cast<Fragment<double>>(h), h.parts[p]);
        run[p].add(1, step);
      }
    }
    for (int p = 0; p < 2; ++p) sums[p].add(1, run[p]);
  }

  auto& gram = static_shared<T[FACTOR_WARPS][SIZE][SIZE + 2]>()[warp_index()];
  if constexpr (IS_COMPLEX<T>) sums[0].add(-1, sums[1].times_i());
#pragma unroll
  for (int i = 0; i < 2; ++i)
    if constexpr (IS_COMPLEX<T>) {
      gram[2 * t + i][g] = {sums[0].entries[i], sums[0].entries[2 + i]};
    } else {
      gram[2 * t + i][g] = sums[0].entries[i];
      gram[8 + 2 * t + i][g] = sums[1].entries[i];
      gram[8 + 2 * t + i][8 + g] = sums[1].entries[2 + i];
    }
  __syncwarp();
  solve_for_factor<SIZE>(gram, reflectors.tau + matrix * n + first, total - first,
                         [&](int k, T entry) {
                           if (lane_index() < SIZE) factors[index].set(lane_index(), k, entry);
                         });
}

// A warp holds TILES fragments of 8 rows, of 16 real columns or 8 complex ones. DOWN warps take
// turns at the rows, so a stripe of rows has one fragment of each. The matrix ends in the last
// stripe, and a chunk skips the stripes above its first reflector.
template <class T, int DOWN, int ACROSS, int TILES, int EACH>
struct HeldSlab {
  static constexpr int SIZE = CHUNK<T>, WARPS = DOWN * ACROSS, STRIPE = 8 * DOWN;
  static constexpr int HEIGHT = STRIPE * TILES, WIDTH = ACROSS * SIZE;
  static constexpr int DOTS = IS_COMPLEX<T> ? 1 : 2;  // fragments of V^H Z
  static_assert(HEIGHT % 64 == 0);

  // The gaps keep the lanes that read together, along reflectors or across them, in different
  // banks.
  static INLINE constexpr int start_of(unsigned k) {
    return IS_COMPLEX<T> ? k * (HEIGHT + 1) : k * (HEIGHT + 8) + k / 2 * 4;
  }
  struct Buffer {
    ChunkFactor factor;
    T entries[start_of(SIZE)];
  };
  struct Shared {
    Buffer buffers[2];
    Vector<double> dots[DOWN > 1 ? WARPS : 1][2 * DOTS][32];
  };

  Shared& shared;
  const T* const reflectors;
  const ChunkFactor* const factors;
  const int n, total;
  const int shift = HEIGHT - STRIPE * ceil_div(n, STRIPE);  // the place of row 0
  Fragment<double> z[TILES];

  static INLINE int own_place(int tile) { return tile * STRIPE + warp_index() % DOWN * 8; }
  INLINE int first_tile(int chunk) const {
    return unsigned(chunk * SIZE + shift) / (EACH * STRIPE) * EACH;
  }

  // A warp takes a reflector at a time. Zeros take the place of entries that do not exist.
  template <class Item>
  INLINE void fetch_by(int chunk) {
    constexpr int LENGTH = sizeof(Item) / sizeof(T);
    const int own = lane_index() * LENGTH, first = first_tile(chunk) * STRIPE;
#pragma unroll 1
    for (int k = warp_index(); k < SIZE; k += WARPS) {
      T* const to = shared.buffers[chunk % 2].entries + start_of(k) + own;
      const T* const from = reflectors + ((chunk * SIZE + k) * n - shift + own);
      const unsigned end = chunk * SIZE + k < total ? n : 0;
#pragma unroll
      for (int place = HEIGHT - 32 * LENGTH; place >= 0; place -= 32 * LENGTH) {
        start_copy_if(unsigned(place + own - shift) < end, reinterpret_cast<Item*>(to + place),
                      reinterpret_cast<const Item*>(from + place));
        if (place % 64 == 0 && place <= first) break;
      }
    }
  }

  INLINE void fetch(int chunk) {
    if ((Word(reflectors) | n * sizeof(T)) % 16 == 0)
      fetch_by<Vector<T>>(chunk);
    else
      fetch_by<T>(chunk);
    static_assert(32 * WARPS >= 32 * (DOTS + 1));
    if (threadIdx.x < 32 * (DOTS + 1))
      start_copy_if(true,
                    reinterpret_cast<Vector<double>*>(&shared.buffers[chunk % 2]) + threadIdx.x,
                    reinterpret_cast<const Vector<double>*>(factors + chunk) + threadIdx.x);
  }

  // Every warp of a column adds the parts in the same order, and so gets the same bits.
  INLINE void add_over_warps(Fragment<double> (&dots)[2]) {
    auto* const own = reinterpret_cast<Vector<double>*>(dots);
#pragma unroll
    for (int i = 0; i < 2 * DOTS; ++i) shared.dots[warp_index()][i][lane_index()] = own[i];
    __syncthreads();
#pragma unroll
    for (int warp = 0; warp < DOWN; ++warp)
#pragma unroll
      for (int i = 0; i < 2 * DOTS; ++i) {
        const Vector<double> part = shared.dots[warp_index() / DOWN * DOWN + warp][i][lane_index()];
        for (int k = 0; k < 2; ++k)
          own[i].entries[k] = warp ? own[i].entries[k] + part.entries[k] : part.entries[k];
      }
  }

  // Calls multiply(fragment, factors) from the last tile up to the `first`, with the factors
  // at(tile, half, i). A test stalls the loads after it, so there is one for EACH tiles.
  template <class At, class Multiply>
  INLINE void for_each_tile(int first, At at, Multiply multiply) {
#pragma unroll
    for (int tile = TILES - 1; tile >= 0; --tile) {
      multiply(z[tile], Factors<T>([&](int half, int i) { return at(tile, half, i); }));
      if (tile % EACH == 0 && tile == first) break;
    }
  }

  // z -= V T V^H z.
  INLINE void reflect(const Buffer& buffer, int first) {
    const int g = lane_index() / 4, t = lane_index() % 4;
    const T* const along = buffer.entries + start_of(g) + own_place(0) + 2 * t;
    const T* const across = buffer.entries + start_of(2 * t) + own_place(0) + g;
    Fragment<double> dots[2] = {}, weighted[2] = {};
    for_each_tile(
        first,
        [&](int tile, int half, int i) {
          const T* const pair = along + start_of(8 * half) + tile * STRIPE;
          return IS_COMPLEX<T> ? pair[i] : reinterpret_cast<const Vector<T>*>(pair)->entries[i];
        },
        [&](Fragment<double>& rows, Factors<T> h) {
          const Fragment<double> factor = renewed(rows);
          for (int p = 0; p < 2; ++p) add_product(dots[p], factor, h.parts[p]);
        });
    if constexpr (IS_COMPLEX<T>) dots[0].add(1, dots[1].times_i());
    if constexpr (DOWN > 1) add_over_warps(dots);
    if constexpr (IS_COMPLEX<T>) dots[1] = dots[0].times_i();
    for (int p = 0; p < 2; ++p) add_product(weighted[0], dots[p], buffer.factor.right(p));
    if constexpr (IS_COMPLEX<T>)
      weighted[1].add(-1, weighted[0].times_i());
    else
      add_product(weighted[1], dots[1], buffer.factor.right(2));
    for (int p = 0; p < 2; ++p) weighted[p] = renewed(weighted[p]);
    for_each_tile(
        first,
        [&](int tile, int half, int i) { return across[start_of(8 * half + i) + tile * STRIPE]; },
        [&](Fragment<double>& rows, Factors<T> h) {
          for (int p = 0; p < 2; ++p) add_product(rows, weighted[p], h.parts[p]);
        });
  }
};

// SHARING blocks fit a multiprocessor.
template <class T, int DOWN, int ACROSS, int TILES, int EACH, int SHARING, int SHARED_BYTES>
__global__ void __launch_bounds__(32 * DOWN * ACROSS, SHARING)
    reflect_chunks(Reflectors<T> reflectors, const ChunkFactor* factors, Transformed<T> batch) {
  using Slab = HeldSlab<T, DOWN, ACROSS, TILES, EACH>;
  static_assert(sizeof(typename Slab::Shared) <= SHARED_BYTES);
  const int n = reflectors.n, total = reflectors.total, chunks = ceil_div(total, Slab::SIZE);
  const SlabPlace<T, Slab::WIDTH> place = {batch, n, warp_index() / DOWN * Slab::SIZE};
  Slab slab = {*dynamic_shared<typename Slab::Shared>(),
               reflectors.rows + Offset(place.matrix) * n * n,
               factors + Offset(place.matrix) * chunks, n, total};
  slab.fetch(chunks - 1);
  const auto top = [&](int tile) { return Slab::own_place(tile) - slab.shift; };
  place.template load<TILES>(slab.z, top);
#pragma unroll 1
  for (int chunk = chunks - 1; chunk >= 0; --chunk) {
    finish_copies();
    __syncthreads();
    if (chunk > 0) slab.fetch(chunk - 1);
    slab.reflect(slab.shared.buffers[chunk % 2], slab.first_tile(chunk));
  }
  place.template store<TILES>(slab.z, top);
}
