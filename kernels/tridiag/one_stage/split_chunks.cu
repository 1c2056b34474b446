// The back-transformation Z = H_0 H_1 ... Z in float32 (LAPACK: ormtr), as chunks.cuh describes it.
// The tensor cores multiply two float16 halves of each number: see tridiag/split.py.
//
// A chunk has 32 reflectors, and a *strip* is 32 rows of Z. Strips count from the last one upwards,
// so chunk c meets the first strips - c of them.
#include "common/scales.cuh"
#include "tridiag/one_stage/chunks.cuh"

constexpr int SIDE = SPLIT_SIZE / 8;
constexpr float UNIT_SCALE = Fragments<float>::UNIT_SCALE;

// One chunk's entries in one strip, or its -T: the high halves and then the low ones.
struct SplitSquare {
  HalfCore halves[2][SIDE][SIDE];
};

// A matrix's chunks lie one after the other, each as its -T and then the strips that it meets.
INLINE Offset first_square(Offset matrix, int chunk, int strips) {
  return matrix * (strips * (strips + 3) / 2) + chunk * (2 * strips + 3 - chunk) / 2;
}

// A warp splits one chunk into halves, and forms its T from them.
template <class T>
__global__ void __launch_bounds__(32 * FACTOR_WARPS)
    split_chunks(Reflectors<T> reflectors, SplitSquare* squares) {
  const int n = reflectors.n, strips = ceil_div(n, SPLIT_SIZE);
  const int g = lane_index() / 4, t = lane_index() % 4;
  const Offset index = Offset(blockIdx.x) * FACTOR_WARPS + warp_index();
  const Offset matrix = index % reflectors.matrices;  // the long chunks first
  const int chunk = index / reflectors.matrices, first = chunk * SPLIT_SIZE;
  const int count = reflectors.total - first;
  if (count <= 0) return;
  const float* const own = reflectors.rows + (matrix * n + first + g) * n;
  const bool is_aligned = (Word(reflectors.rows) | n * sizeof(float)) % 16 == 0;
  squares += first_square(matrix, chunk, strips);

  float sums[2][SIDE][4] = {};  // by 16 rows and 8 columns of the Gram matrix
#pragma unroll 1
  for (int strip = chunk; strip < strips; ++strip) {
    // A lane takes four neighbouring entries, since the Gram matrix's terms may come in any order.
    unsigned halves[2][SIDE][SIDE];
    Vector<float> entries[2 * SIDE];
#pragma unroll
    for (int m = 0; m < 2 * SIDE; ++m) {
      const int column = strip * SPLIT_SIZE + m % 2 * 16 + 4 * t;
      const int end = m / 2 * 8 + g < count ? n : 0;
      const float* const from = own + m / 2 * 8 * n + column;
      if (is_aligned)
        entries[m] = column < end ? *reinterpret_cast<const Vector<float>*>(from) : Vector<float>{};
      else
        for (int k = 0; k < 4; ++k) entries[m].entries[k] = column + k < end ? from[k] : 0;
    }
#pragma unroll
    for (int m = 0; m < 2 * SIDE; ++m) {
      const int i = m / 2, j = m % 2 * 2;
      for (float& entry : entries[m].entries) entry *= UNIT_SCALE;
      for (int k = 0; k < 2; ++k)
        Fragments<float>::split(entries[m].entries + 2 * k, halves[0][i][j + k],
                                halves[1][i][j + k]);
      for (int half = 0; half < 2; ++half) {
        HalfCore& core = squares[strips - strip].halves[half][i][j + t / 2];
        reinterpret_cast<Word&>(core.pair(g, t % 2 * 4)) =
            halves[half][i][j] | Word(halves[half][i][j + 1]) << 32;
      }
    }
#pragma unroll
    for (int tile = 0; tile < 2 * SIDE; ++tile) {
      const int i = tile / SIDE * 2, k = tile % SIDE;
      if (k < i) continue;
      float run[4] = {};
#pragma unroll
      for (int product = 0; product < 6; ++product) {  // the small ones first
        const auto &a = halves[product < 2], &b = halves[product / 2 == 1];
        const int j = product % 2 * 2;
        const unsigned left[] = {a[i][j], a[i + 1][j], a[i][j + 1], a[i + 1][j + 1]};
        multiply_add_halves(run, left, b[k] + j);
      }
#pragma unroll
      for (int m = 0; m < 4; ++m) sums[i / 2][k][m] += run[m];
    }
  }

  struct alignas(16) Square {
    float entries[SPLIT_SIZE][SPLIT_SIZE + 4];
  };
  auto& gram = static_shared<Square[FACTOR_WARPS]>()[warp_index()].entries;
#pragma unroll
  for (int i = 0; i < 8 * SIDE; ++i) {
    const int row = i / 16 * 16 + i / 2 % 2 * 8 + g, column = i / 4 % SIDE * 8 + 2 * t + i % 2;
    gram[column][row] = sums[i / 16][i / 4 % SIDE][i % 4] / (UNIT_SCALE * UNIT_SCALE);
  }
  __syncwarp();
  float row[SPLIT_SIZE];
  solve_for_factor<SPLIT_SIZE>(gram, reflectors.tau + matrix * n + first, count,
                               [&](int k, float entry) { row[k] = -UNIT_SCALE * entry; });
#pragma unroll
  for (int j = 0; j < SIDE; ++j) {
    Vector<unsigned> halves[2];
#pragma unroll
    for (int k = 0; k < 4; ++k)
      Fragments<float>::split(row + 8 * j + 2 * k, halves[0].entries[k], halves[1].entries[k]);
#pragma unroll
    for (int half = 0; half < 2; ++half)
      reinterpret_cast<Vector<unsigned>*>(
          &squares->halves[half][lane_index() / 8][j])[lane_index() % 8] = halves[half];
  }
}

struct ColumnScales {
  float first, second;
};

// Four warps multiply together, and hold STRIPS strips of 64 columns. One such warp set takes all
// strips, or with DOWN = 2 two sets take turns at them.
template <int DOWN, int STRIPS>
struct SplitSlab {
  static constexpr int SET = 128, THREADS = DOWN * SET, WIDTH = 64;
  using Strip = Fragment<float>[SIDE];

  struct Shared {
    SplitSquare buffers[2][1 + DOWN * STRIPS];
    Vector<float> dots[DOWN > 1 ? SIDE : 1][THREADS];
  };

  Shared& shared;
  const int strips;
  const int turn = DOWN > 1 ? from_lane_zero(threadIdx.x / SET) : 0;
  Fragment<float> z[STRIPS * SIDE];

  INLINE int top(int own) const { return (strips - 1 - own * DOWN - turn) * SPLIT_SIZE; }

  INLINE void fetch(const SplitSquare* squares, int chunk) {
    constexpr int VECTORS = sizeof(SplitSquare) / sizeof(Vector<float>);
    auto* to = reinterpret_cast<Vector<float>*>(shared.buffers[chunk % 2]) + threadIdx.x;
    auto* from = reinterpret_cast<const Vector<float>*>(squares + first_square(0, chunk, strips));
#pragma unroll
    for (int square = 0; square <= DOWN * STRIPS; ++square)
#pragma unroll
      for (int i = square * VECTORS; i < (square + 1) * VECTORS; i += THREADS)
        if (square <= strips - chunk) start_copy_if(true, to + i, from + threadIdx.x + i);
  }

  // The powers of two that take this lane's columns to norms below 2^14.
  INLINE ColumnScales column_scales(int n) {
    unsigned largest[2] = {};
#pragma unroll
    for (int i = 0; i < STRIPS * SIDE * 4; ++i) {
      const float entry = z[i / 4].entries[i % 4];
      largest[i % 4 / 2] = max(largest[i % 4 / 2], magnitude(entry));
    }
    if constexpr (DOWN > 1) {
      auto* const of_threads = reinterpret_cast<Vector<unsigned>*>(shared.dots);
      of_threads[threadIdx.x] = {largest[0], largest[1]};
      __syncthreads();
#pragma unroll
      for (int i = 0; i < 2 * DOWN; ++i)
        largest[i % 2] =
            max(largest[i % 2], of_threads[i / 2 * SET + threadIdx.x % SET].entries[i % 2]);
    }
    const int top = 14 - (33 - __clz(n - 1)) / 2;
    return {scale_for(group_max<4>(largest[0]), top), scale_for(group_max<4>(largest[1]), top)};
  }

  INLINE void scale(ColumnScales by) {
#pragma unroll
    for (int i = 0; i < STRIPS * SIDE * 4; ++i) {
      float& entry = z[i / 4].entries[i % 4];
      entry = multiply_no_ftz(entry, i % 4 < 2 ? by.first : by.second);
    }
  }

  // sums += x b^T or, TRANSPOSED, x b.
  template <bool TRANSPOSED>
  static INLINE void add_product(Fragment<float>* sums, const SplitStrip& x, const SplitSquare& b) {
    float product[SIDE][4];
    x.start<TRANSPOSED>(product, b.halves, 0);
    finish_sums<0>(product);
#pragma unroll
    for (int i = 0; i < SIDE; ++i)
      sums[i].add(1 / UNIT_SCALE, {product[i][0], product[i][1], product[i][2], product[i][3]});
  }

  // Addition commutes, so both warp sets get the same bits.
  INLINE void add_over_sets(Strip& dots) {
#pragma unroll
    for (int i = 0; i < SIDE; ++i) shared.dots[i][threadIdx.x] = bit_cast<Vector<float>>(dots[i]);
    __syncthreads();
    static_assert(DOWN == 2);
#pragma unroll
    for (int i = 0; i < SIDE; ++i)
      dots[i].add(1, bit_cast<Fragment<float>>(shared.dots[i][threadIdx.x ^ SET]));
  }

  // z -= V T V^T z.
  INLINE void reflect(int chunk) {
    const SplitSquare* const squares = shared.buffers[chunk % 2];
    const SplitSquare* const own_squares = squares + 1 + turn;
    const int met = (strips - chunk - turn + DOWN - 1) / DOWN;
    Strip dots = {}, weighted = {};
#pragma unroll
    for (int own = 0; own < STRIPS; ++own) {
      if (own == met) break;
      add_product<false>(dots, SplitStrip(z + own * SIDE), own_squares[own * DOWN]);
    }
    if constexpr (DOWN > 1) add_over_sets(dots);
    add_product<false>(weighted, SplitStrip(dots), squares[0]);
    const SplitStrip weights(weighted);
#pragma unroll
    for (int own = 0; own < STRIPS; ++own) {
      if (own == met) break;
      add_product<true>(z + own * SIDE, weights, own_squares[own * DOWN]);
    }
  }
};

// SHARING blocks fit a multiprocessor.
template <class T, int DOWN, int STRIPS, int SHARING, int SHARED_BYTES>
__global__ void __launch_bounds__(128 * DOWN, SHARING)
    reflect_split_chunks(const SplitSquare* squares, int n, int total, Transformed<T> batch) {
  using Slab = SplitSlab<DOWN, STRIPS>;
  static_assert(sizeof(typename Slab::Shared) <= SHARED_BYTES);
  const SlabPlace<T, Slab::WIDTH> place = {batch, n, warp_index() % 4 * 16};
  Slab slab = {*dynamic_shared<typename Slab::Shared>(), ceil_div(n, SPLIT_SIZE)};
  const int chunks = ceil_div(total, SPLIT_SIZE);
  squares += first_square(Offset(place.matrix), 0, slab.strips);
  slab.fetch(squares, chunks - 1);
  const auto top = [&](int i) { return slab.top(i / SIDE) + 8 * (i % SIDE); };
  place.template load<STRIPS * SIDE>(slab.z, top);
  const ColumnScales scales = slab.column_scales(n);
  slab.scale(scales);
#pragma unroll 1
  for (int chunk = chunks - 1; chunk >= 0; --chunk) {
    finish_copies();
    publish_tiles();
    __syncthreads();
    if (chunk > 0) slab.fetch(squares, chunk - 1);
    slab.reflect(chunk);
  }
  slab.scale({inverse_scale(scales.first), inverse_scale(scales.second)});
  place.template store<STRIPS * SIDE>(slab.z, top);
}
