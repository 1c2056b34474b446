// The whole eigensolver in one launch, a block to a matrix of at most SIZE rows. It needs no
// workspace.
//
// Each stage calls the same device function as that stage's own kernel, but on shared memory. The
// tridiagonal matrix is padded to SIZE rows, so that the tree's shape is known when compiling. The
// block has LANES threads for each of those rows.
#include "common/views.cuh"
#include "scaling/finish.cuh"
#include "scaling/sort.cuh"
#include "small/tree.cuh"
#include "small/vectors.cuh"
#include "tree/leaves.cuh"
#include "tree/tear.cuh"
#include "tridiag/one_stage/resident.cuh"

using namespace shapes::Small;

template <class T, int SIZE, int LANES>
struct MatrixInBlock {
  using Real = RealOf<T>;
  static constexpr int THREADS = SIZE * LANES, LEAVES = SIZE / LEAF;
  using Layout = Team<THREADS / 8, 8, 8 / LANES, SIZE / 8>;
  using Exchange = NoExchange<T, Layout>;
  using Tree = BlockTree<T, SIZE, LEAF, THREADS, LANES, 1>;
  using Held = typename Tree::Held;

  alignas(16) T a[SIZE][SIZE];  // then the reflectors
  Tree tree;
  T tau[SIZE];
  Real d[SIZE], e[SIZE], torn_d[SIZE], torn_e[SIZE], tilts[LEAVES];
  Magnitude<T> warp_values[THREADS / 32];
  Magnitude<T> keys[SIZE];  // of the sort, and before it scratch
  int rows[SIZE];           // of the sort
  union {
    TeamShared<T, Layout, Exchange> team;
    OddSized<Leaf<Real, LEAF, LEAF>> leaves[LEAVES];
    typename Tree::Level level;
  };

  INLINE Scaling<T> load(Triangle<T> input, Offset matrix, int n) {
    const int column = threadIdx.x % SIZE, top = threadIdx.x / SIZE;
    T entries[SIZE / LANES];
    Magnitude<T> diagonal = 0, coupling = 0;
#pragma unroll
    for (int m = 0; m < SIZE / LANES; ++m) {
      const int row = top + m * LANES;
      entries[m] =
          row < n && column < n && input.holds(row, column) ? input(matrix, row, column) : T(0);
      diagonal = max(diagonal, row == column ? magnitude(entries[m]) : 0);
      coupling = max(coupling, row == column ? 0 : magnitude(entries[m]));
    }
    diagonal = WarpSet::whole_block().maximum(diagonal, keys);
    coupling = WarpSet::whole_block().maximum(coupling, warp_values);
    const auto scaled = reduction_scaling<T>(diagonal, coupling);
#pragma unroll
    for (int m = 0; m < SIZE / LANES; ++m) {
      const int row = top + m * LANES;
      if (input.holds(row, column)) a[column][row] = conj(a[row][column] = scaled(entries[m]));
    }
    __syncthreads();
    return scaled;
  }

  INLINE void sort(int n, bool sorts) {
    if (threadIdx.x < n && !sorts) rows[threadIdx.x] = threadIdx.x;
    sorts = sorts && order_rows<T>(n, [&](int i, int j) { return a[i][j]; }, keys, rows);
    __syncthreads();
    if (!sorts) return;
    const auto source = [&](int i) { return i < n ? rows[i] : i; };
    const int column = threadIdx.x % SIZE, top = threadIdx.x / SIZE;
    T entries[SIZE / LANES];
#pragma unroll
    for (int m = 0; m < SIZE / LANES; ++m) entries[m] = a[source(top + m * LANES)][source(column)];
    __syncthreads();
#pragma unroll
    for (int m = 0; m < SIZE / LANES; ++m) a[top + m * LANES][column] = entries[m];
    __syncthreads();
  }

  INLINE void reduce(int n) {
    Exchange exchange;
    ResidentMatrix<T, Layout, Exchange>{team, exchange, {a[0], d, e, tau, SIZE}, n}.reduce(0,
                                                                                           n - 1);
    __syncthreads();
  }

  INLINE void solve_leaves() {
    if (threadIdx.x < SIZE) {
      const int index = threadIdx.x / LEAF, first = index * LEAF;
      auto& leaf = leaves[index].group;
      leaf.solve(torn_d + first, torn_e + first, LEAF, true, tree.spectrum(index, LEAVES, LEAF));
#pragma unroll
      for (int r = 0; r < LEAF; ++r)
        tree.columns[threadIdx.x][first % Tree::HALF + r] = leaf.vectors[r][threadIdx.x % LEAF];
    }
    __syncthreads();
  }

  INLINE void back_transform(int n, bool failed, bool upside_down, T* v) {
    Held held;
    tree.multiply_root(level, LEAF, held);
    int k = n - 2;
    for (; k >= SIZE / 2; --k) held.template reflect<Held::STRIPES / 2>(a[k], tau[k]);
    for (; k >= 0; --k) held.template reflect<0>(a[k], tau[k]);
    const auto row_of = [&](int i) { return i >= n ? i : upside_down ? n - 1 - rows[i] : rows[i]; };
    store_vectors<Tree>(held, n, failed, row_of, v);
  }
};

template <class T, int SIZE, int LANES, int SHARED_BYTES>
__global__ void __launch_bounds__(SIZE* LANES)
    solve_in_block(Triangle<T> input, int n, MergeOptions options, int upside_down, int sorts,
                   Solution<T> out) {
  using Real = RealOf<T>;
  auto& self = *dynamic_shared<MatrixInBlock<T, SIZE, LANES>>();
  static_assert(sizeof self <= SHARED_BYTES);
  const Offset matrix = blockIdx.x;
  const Scaling<T> scaled = self.load(input, matrix, n);
  self.sort(n, sorts);
  self.reduce(n);
  const Scaling<Real> rescaled = tear_matrix(self.d, self.e, n, SIZE, LEAF, self.torn_d,
                                             self.torn_e, self.tilts, self.warp_values);
  __syncthreads();
  self.solve_leaves();
  self.tree.climb(self.level, self.torn_e, self.tilts, LEAF, options, out.v);
  const int status =
      out.store_eigenvalues(matrix, n, self.tree.w, scaled.exponent + rescaled.exponent,
                            scaled.finite, self.tree.converged[1]);
  if (out.v) self.back_transform(n, status != SOLVED, upside_down, out.v + matrix * n * n);
}
