// Factors a well-conditioned panel of the band reduction into reflectors, from its Gram matrix. The
// twin, tridiag/two_stage/gram_panel.py, has the mathematics and names the matrices: its A is the
// adjoint of the panel as it is stored here, and V = A X below V's first square. All sums are in
// float64. There are three launches:
//
//   form_gram         the parts of A^H A; three blocks share each run of the panel's columns
//   eliminate_square  X, T and the first square of V; a block takes a panel
//   form_reflectors   the rest of V^H = X^H A^H; a warp takes 16 columns
//
// If the norm of X is too large, the last two write nothing, and factor.cu factors the panel.
#include "common/operands.cuh"
#include "tridiag/two_stage/panel.cuh"

using shapes::BandPanel::SIDE, shapes::BandPanel::THREADS;

// A panel is scaled, so it has no subnormal numbers that would need the care of `widened`.
template <class T>
INLINE auto promoted(T x) {
  if constexpr (IS_COMPLEX<T>)
    return Complex<double>(x.re, x.im);
  else
    return double(x);
}
template <class T>
using Wide = decltype(promoted(T()));

template <class T>
INLINE T narrowed(Wide<T> x) {
  if constexpr (IS_COMPLEX<T>)
    return T(x.re, x.im);
  else
    return x;
}

// A lane's four sums of `multiply_add_16x8x8`, real or complex.
template <class W>
struct TileSums {
  double re[4] = {}, im[4] = {};

  // Adds a conj(b).
  INLINE void add(const W (&a)[4], W first, W second) {
    const double real_a[] = {real(a[0]), real(a[1]), real(a[2]), real(a[3])};
    multiply_add_16x8x8(re, real_a, {real(first), real(second)});
    if constexpr (IS_COMPLEX<W>) {
      const double imag_a[] = {a[0].im, a[1].im, a[2].im, a[3].im};
      multiply_add_16x8x8(re, imag_a, {first.im, second.im});
      multiply_add_16x8x8(im, imag_a, {first.re, second.re});
      multiply_add_16x8x8(im, real_a, {-first.im, -second.im});
    }
  }
  INLINE W operator[](int i) const {
    if constexpr (IS_COMPLEX<W>)
      return {re[i], im[i]};
    else
      return re[i];
  }
};

// A lane's two vectors of terms in each of its four rows out of 32.
template <class T>
struct Terms {
  static constexpr int LENGTH = Vector<T>::LENGTH, COUNT = 8 * LENGTH;
  Vector<T> vectors[4][2] = {};

  INLINE void load(Rows<T> x, bool aligned) {
    x = x.from(lane_index() / 4, lane_index() % 4 * LENGTH);
    if (aligned) {
#pragma unroll
      for (int m = 0; m < 8; ++m)
        if (const Rows<T> at = x.from(m / 2 * 8, m % 2 * 4 * LENGTH); at.rows > 0 && at.columns > 0)
          vectors[m / 2][m % 2] = *reinterpret_cast<Vector<T>*>(at.data);
    } else {
#pragma unroll
      for (int m = 0; m < 8; ++m)
#pragma unroll
        for (int k = 0; k < LENGTH; ++k)
          if (const Rows<T> at = x.from(m / 2 * 8, m % 2 * 4 * LENGTH + k);
              at.rows > 0 && at.columns > 0)
            vectors[m / 2][m % 2].entries[k] = *at.data;
    }
  }
  INLINE Wide<T> operator()(int row, int second, int k) const {
    return promoted(vectors[row][second].entries[k]);
  }
};

// A block forms one of the three squares on and above the diagonal, over `length` of the columns.
// Its warps share out those columns.
template <class T>
__global__ void __launch_bounds__(THREADS, 1)
    form_gram(RowsBatch<T> panels, int parts, int length, Wide<T> (*gram)[BANDWIDTH]) {
  constexpr int WARPS = THREADS / 32, HALF = BANDWIDTH / 2;
  const int part = blockIdx.x / 3, top = blockIdx.x % 3 > 1 ? HALF : 0;
  const int left = blockIdx.x % 3 > 0 ? HALF : 0;
  Rows<T> x = panels[part / parts].from(0, part % parts * length);
  x.columns = min(x.columns, length);
  const bool aligned = Vector<T>::LENGTH == 1 || x.is_aligned();

  TileSums<Wide<T>> sums[2][4];
#pragma unroll 1
  for (int j = warp_index() * Terms<T>::COUNT; j < x.columns; j += WARPS * Terms<T>::COUNT) {
    Terms<T> a, b;
    a.load(x.from(top, j), aligned), b.load(x.from(left, j), aligned);
#pragma unroll
    for (int k = 0; k < Terms<T>::LENGTH; ++k)
#pragma unroll
      for (int m = 0; m < 8; ++m) {
        const int i = m / 4 * 2;
        sums[m / 4][m % 4].add({a(i, 0, k), a(i + 1, 0, k), a(i, 1, k), a(i + 1, 1, k)},
                               b(m % 4, 0, k), b(m % 4, 1, k));
      }
  }

  auto& shared = static_shared<Wide<T>[WARPS][8][HALF + 1]>();
  const int lane = lane_index();
#pragma unroll
  for (int m = 0; m < 4; ++m) {
#pragma unroll
    for (int j = 0; j < 8; ++j)
      shared[warp_index()][lane / 4][j / 2 * 8 + lane % 4 * 2 + j % 2] =
          sums[m / 2][j / 2][m % 2 * 2 + j % 2];
    __syncthreads();
    gram[Offset(part) * BANDWIDTH + top + 8 * m + warp_index()][left + lane] =
        sum_of<WARPS>(&shared[0][warp_index()][lane], 8 * (HALF + 1));
    __syncthreads();
  }
}

// X by tiles of 8 x 8, each in the order in which the lanes take it.
template <class W>
struct alignas(16) Multipliers {
  struct alignas(16) Pair {
    W entries[2];
  } tiles[8][8][32];

  INLINE W& operator()(int i, int j) {
    return tiles[j / 8][i / 8][j % 8 * 4 + i % 4].entries[i / 4 % 2];
  }
};

// Three squares in the registers of a block, in which a thread has every SIDE-th row and column.
// Each step takes a multiple of one column from all later ones. Columns are scaled at the end.
//
//   square   on and below the diagonal        above it
//   g        the Gram matrix, which ends as L  Y
//   b        the top of A, which ends as V     X
//   t                                          T - Y
template <class T>
struct Elimination {
  using W = Wide<T>;
  static constexpr int OWN = BANDWIDTH / SIDE;

  struct Pivots {
    W of_g[BANDWIDTH], of_b[BANDWIDTH], of_t[BANDWIDTH], row[BANDWIDTH];  // the last is of b too
  };
  struct Step {
    double inverse_beta, length_squared;  // the latter of the column of A, as given
    W inverse_u, minus_u;
  };
  struct Shared {
    Pivots pivots[2];
    Step steps[BANDWIDTH];
  };

  Shared& shared;
  const Panel<T> panel;
  const int down = opaque(threadIdx.x % SIDE), across = opaque(threadIdx.x / SIDE);
  W g[OWN][OWN] = {}, b[OWN][OWN] = {}, t[OWN][OWN] = {};

  INLINE int row(int m) const { return m * SIDE + down; }
  INLINE int column(int c) const { return c * SIDE + across; }

  // The parts hold the upper triangle.
  INLINE void load(const W (*gram)[BANDWIDTH], int parts) {
#pragma unroll
    for (int i = 0; i < OWN * OWN; ++i)
      if (column(i % OWN) < panel.rows)
        b[i / OWN][i % OWN] = conj(promoted(panel.load(column(i % OWN), row(i / OWN))));
#pragma unroll(IS_COMPLEX<T> ? 1 : 4)
    for (int part = 0; part < parts; ++part, gram += BANDWIDTH)
#pragma unroll
      for (int m = 0; m < OWN; ++m)
#pragma unroll
        for (int c = 0; c <= m; ++c) g[m][c] = g[m][c] + conj(gram[column(c)][row(m)]);
#pragma unroll
    for (int m = 0; m < OWN; ++m)
      if (down == across) shared.steps[row(m)].length_squared = real(g[m][m]);
  }

  template <int M>
  INLINE void publish(int k) {
    Pivots& pivots = shared.pivots[k & 1];
    if (across == (k & (SIDE - 1)))
#pragma unroll
      for (int m = 0; m < OWN; ++m) {
        pivots.of_g[row(m)] = g[m][M], pivots.of_b[row(m)] = b[m][M];
        if (m <= M) pivots.of_t[row(m)] = t[m][M];
      }
    if (down == (k & (SIDE - 1)))
#pragma unroll
      for (int c = M; c < OWN; ++c) pivots.row[column(c)] = b[M][c];
    __syncthreads();
  }

  // Step k, whose pivot is in the threads' M-th row and column. The loads come first, so that they
  // are under way during the square root and the reciprocal.
  template <int M>
  INLINE void eliminate(int k) {
    const Pivots& pivots = shared.pivots[k & 1];
    const double square = real(pivots.of_g[k]);
    const W alpha = pivots.row[k];
    W of_g[OWN], of_b[OWN], of_t[OWN], gram[OWN], top[OWN], of_v[OWN];
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      of_g[m] = pivots.of_g[row(m)], of_b[m] = pivots.of_b[row(m)];
      if (m <= M) of_t[m] = pivots.of_t[row(m)];
      if (m >= M) gram[m] = pivots.of_g[column(m)], top[m] = pivots.row[column(m)];
      if (m >= M) of_v[m] = pivots.of_b[column(m)];
    }
    if (column(M) <= k) gram[M] = top[M] = of_v[M] = 0;

    const double inverse_beta = -copysign(inverse_sqrt(square), real(alpha));
    const W minus_u = fma(inverse_beta, W(square), -alpha);
    W inverse_u;
    if constexpr (IS_COMPLEX<T>)
      inverse_u = -reciprocal(inner(minus_u, minus_u)) * conj(minus_u);
    else
      inverse_u = reciprocal(-minus_u);

    const bool is_pivot = row(M) == k;
    if (is_pivot) of_g[M] = minus_u, of_b[M] = 1;
#pragma unroll
    for (int m = 0; m <= M; ++m) of_t[m] = fma(inverse_beta, of_g[m], of_t[m]);
    if (row(M) > k) of_t[M] = 0;
#pragma unroll
    for (int c = M; c < OWN; ++c) {
      const W r = inverse_beta * conj(gram[c]), own_minus_u = r - top[c];
      const W for_g = inverse_beta * r, for_b = inverse_u * own_minus_u;
      const W for_t = conj(inverse_u * of_v[c]);
      if (is_pivot && (c > M || column(c) > k)) g[M][c] = own_minus_u, b[M][c] = 0;
#pragma unroll
      for (int m = 0; m < OWN; ++m) {
        if (m <= M || m >= c) g[m][c] = fma(of_g[m], -for_g, g[m][c]);
        if (m <= M) t[m][c] = fma(of_t[m], -for_t, t[m][c]);
        b[m][c] = fma(of_b[m], for_b, b[m][c]);
      }
    }
    if (threadIdx.x == 0) {
      Step& step = shared.steps[k];
      step.inverse_beta = inverse_beta, step.inverse_u = inverse_u, step.minus_u = minus_u;
    }
  }

  template <int M>
  INLINE void eliminate_from() {
#pragma unroll 1
    for (int k = M * SIDE; k < min(int(panel.rows), (M + 1) * SIDE); ++k)
      publish<M>(k), eliminate<M>(k);
    if constexpr (M + 1 < OWN) eliminate_from<M + 1>();
  }

  // Scales b, and says whether every column of X passes the test of `gram_panel.py`. NaN does not.
  INLINE bool is_accurate(double most_growth) {
    __syncthreads();
    bool fails = false;
#pragma unroll
    for (int c = 0; c < OWN; ++c) {
      const bool exists = column(c) < panel.rows;
      const Step step = shared.steps[exists ? column(c) : 0];
      double growth = 0;
#pragma unroll
      for (int m = 0; m < OWN; ++m) {
        b[m][c] = !exists ? W(0) : row(m) == column(c) ? step.inverse_u : step.inverse_u * b[m][c];
        if (m <= c && row(m) <= column(c) && exists)
          growth = fma(inner(b[m][c], b[m][c]), shared.steps[row(m)].length_squared, growth);
      }
      fails |= !(group_sum<SIDE>(growth) <= most_growth);
      fails |= !(fabs(step.inverse_beta) * Traits<T>::NEGLIGIBLE < 1);
    }
    return !__syncthreads_or(fails);
  }

  INLINE void store(Multipliers<W>& x) const {
#pragma unroll
    for (int c = 0; c < OWN; ++c) {
      const int j = column(c);
      const bool exists = j < panel.rows;
      const Step step = shared.steps[exists ? j : 0];
      const W tau = step.inverse_beta * step.minus_u;
      if (exists && down == 0) panel.tau[j] = narrowed<T>(tau);
#pragma unroll
      for (int m = 0; m < OWN; ++m) {
        const int i = row(m);
        const W of_g = step.inverse_beta * g[m][c];
        if (m <= c) x(i, j) = i <= j ? b[m][c] : W(0);
        panel.t[i * BANDWIDTH + j] =
            m > c || i > j || !exists ? T(0) : narrowed<T>(i < j ? t[m][c] + of_g : tau);
        if (m >= c && i >= j && i < panel.rows)
          panel.store_l(i, j, narrowed<T>(i > j ? of_g : W(real(of_g))));
        if (exists) panel.store_v(j, i, i > j ? narrowed<T>(conj(b[m][c])) : T(i == j), i <= j);
      }
    }
  }
};

template <class T>
__global__ void __launch_bounds__(THREADS, 1)
    eliminate_square(Panel<T> panels, const Wide<T> (*gram)[BANDWIDTH], int parts,
                     double most_growth, Multipliers<Wide<T>>* x) {
  using Block = Elimination<T>;
  Block block{static_shared<typename Block::Shared>(), panels[blockIdx.x]};
  block.load(gram + Offset(blockIdx.x) * parts * BANDWIDTH, parts);
  block.template eliminate_from<0>();
  const bool is_accurate = block.is_accurate(most_growth);
  if (threadIdx.x == 0) *block.panel.is_done = is_accurate;
  if (is_accurate) block.store(x[blockIdx.x]);
}

// The product is transposed, so that the warp's columns are the 16 rows of the tensor cores' tile.
template <class T>
__global__ void __launch_bounds__(PRODUCT_THREADS)
    form_reflectors(Panel<T> panels, int blocks, const Multipliers<Wide<T>>* __restrict__ x) {
  const int matrix = blockIdx.x / blocks, lane = lane_index();
  const Panel<T> panel = panels[matrix];
  const int left =
      BANDWIDTH + (blockIdx.x % blocks * PRODUCT_THREADS / 32 + warp_index()) * 16 + lane / 4;
  const auto exists = [&](int i, int j) { return i < int(panel.rows) && j < int(panel.columns); };
  const int is_done = *panel.is_done;
  T given[8][4];
#pragma unroll
  for (int m = 0; m < 32; ++m) {
    const int i = m / 2 * 4 + lane % 4, j = left + m % 2 * 8;
    given[m / 4][m % 4] = exists(i, j) ? panel.load(i, j) : T(0);
  }
  if (!is_done) return;

  TileSums<Wide<T>> sums[8];
#pragma unroll
  for (int step = 0; step < 8; ++step) {
    Wide<T> a[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) a[k] = promoted(given[step][k]);
#pragma unroll
    for (int tile = step; tile < 8; ++tile) {
      const auto of_x = x[matrix].tiles[tile][step][lane];
      sums[tile].add(a, of_x.entries[0], of_x.entries[1]);
    }
#pragma unroll
    for (int k = 0; k < 4; ++k)
      if (const int i = 8 * step + lane % 4 * 2 + k % 2, j = left + k / 2 * 8; exists(i, j))
        panel.store_v(i, j, narrowed<T>(sums[step][k]), false);
  }
}
