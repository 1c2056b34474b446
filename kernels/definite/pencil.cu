// The parts of a pencil's reduction to a standard problem that are not GEMMs or substitutions.
#include "common/collectives.cuh"
#include "common/tiles.cuh"
#include "common/views.cuh"

using namespace shapes::Passes;

// visit(entry, t, i, j) for entry (i, j) of a tile (t = 0) and of its mirror image (t = 1).
template <class T, class Visit>
INLINE void for_each_in_pair(T* a, int n, TilePair pair, Visit visit) {
#pragma unroll
  for (int m = 0; m < 2 * TILE / WARPS; ++m) {
    const int t = m % 2, i = m / 2 * WARPS + warp_index(), j = lane_index();
    const int row = (t ? pair.high : pair.low) * TILE + i;
    const int column = (t ? pair.low : pair.high) * TILE + j;
    if (row < n && column < n) visit(a[Offset(row) * n + column], t, i, j);
  }
}

// A block takes a tile and its mirror image, and leaves (A + A^H) / 2.
template <class T>
__global__ void __launch_bounds__(THREADS) make_hermitian(T* a, int n) {
  auto& tiles = static_shared<T[2][TILE][TILE + 1]>();
  const int side = ceil_div(n, TILE), pairs = side * (side + 1) / 2;
  const TilePair pair = tile_pair(blockIdx.x % pairs);
  a += Offset(blockIdx.x / pairs) * n * n;
  for_each_in_pair(a, n, pair, [&](T entry, int t, int i, int j) { tiles[t][i][j] = entry; });
  __syncthreads();
  for_each_in_pair(a, n, pair, [&](T& entry, int t, int i, int j) {
    entry = RealOf<T>(0.5) * (tiles[t][i][j] + conj(tiles[1 - t][j][i]));
  });
}

// A block takes a tile of x (rows, columns).
template <class T>
__global__ void __launch_bounds__(THREADS)
    copy_adjoint(RowMajor<T> x, int rows, int columns, RowMajor<T> out) {
  auto& tile = static_shared<T[TILE][TILE + 1]>();
  const int down = ceil_div(rows, TILE), across = ceil_div(columns, TILE), j = lane_index();
  const int top = blockIdx.x / across % down * TILE, left = blockIdx.x % across * TILE;
  const Offset matrix = blockIdx.x / (down * across);
#pragma unroll
  for (int step = 0, i = warp_index(); step < TILE / WARPS; ++step, i += WARPS)
    if (top + i < rows && left + j < columns) tile[i][j] = x(matrix, top + i, left + j);
  __syncthreads();
#pragma unroll
  for (int step = 0, i = warp_index(); step < TILE / WARPS; ++step, i += WARPS)
    if (left + i < columns && top + j < rows) out(matrix, left + i, top + j) = conj(tile[j][i]);
}

// U^-H A U^-1 for a diagonal block of at most SIDE * OWN rows (LAPACK: sygs2).
//
// A thread holds OWN x OWN entries of the upper triangle, SIDE apart. Step k finishes the diagonal
// entry k, and updates the rows below it. The rows above it are still being divided by U from the
// right, and take their step for column k at the same time.
template <class T, int OWN>
struct BlockDivision {
  using Real = RealOf<T>;
  static constexpr int SIDE = 16, SIZE = SIDE * OWN;

  // Column k of A down to the diagonal, and row k from there on; and row k of U.
  struct Cross {
    T a[SIZE], u[SIZE];
  };

  const int n, down = threadIdx.x / SIDE, across = threadIdx.x % SIDE;
  T a[OWN][OWN] = {}, u[OWN][OWN] = {};  // u holds the reciprocals of U's diagonal

  INLINE int row(int m) const { return m * SIDE + down; }
  INLINE int column(int c) const { return c * SIDE + across; }

  template <class Visit>
  INLINE void for_each_entry(Visit visit) {
#pragma unroll
    for (int m = 0; m < OWN; ++m)
#pragma unroll
      for (int c = m; c < OWN; ++c)
        if (row(m) <= column(c) && column(c) < n) visit(a[m][c], u[m][c], row(m), column(c));
  }

  // Here and below `part` is k / SIDE, which the caller's unrolling makes a constant.
  INLINE void share(int k, int part, Cross& cross) const {
#pragma unroll
    for (int c = 0; c < OWN; ++c)
      if (c >= part && row(part) == k && column(c) >= k)
        cross.a[column(c)] = a[part][c], cross.u[column(c)] = u[part][c];
#pragma unroll
    for (int m = 0; m < OWN; ++m)
      if (m <= part && column(part) == k && row(m) < k) cross.a[row(m)] = a[m][part];
    __syncthreads();
  }

  INLINE void update(int k, int part, const Cross& cross) {
    const Real inverse = real(cross.u[k]), diagonal = real(cross.a[k]) * inverse * inverse;
    // Entry j of row k, less half of what the diagonal entry takes from it.
    const auto halfway = [&](int j) {
      return fma(-diagonal / 2, cross.u[j], inverse * cross.a[j]);
    };
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const int i = row(m);
      const bool above = m < part || (m == part && i < k), at_k = m == part && i == k;
      const T along_u = above ? inverse * cross.a[i] : at_k ? T(diagonal / 2) : conj(halfway(i));
      const T along_halfway = at_k ? T(-1) : conj(cross.u[i]);
#pragma unroll
      for (int c = m; c < OWN; ++c) {
        if (c < part) continue;
        const int j = column(c);
        T entry = fma(-along_u, cross.u[j], at_k ? T(0) : a[m][c]);
        if (!above) entry = fma(-along_halfway, halfway(j), entry);
        if (c > part || j > k) a[m][c] = entry;
        if (c == part && j == k) a[m][c] = above ? along_u : T(diagonal);
      }
    }
  }
};

template <class T, int OWN>
__global__ void __launch_bounds__(256) divide_block(RowMajor<T> a, RowMajor<T> u, int n) {
  using Division = BlockDivision<T, OWN>;
  auto& crosses = static_shared<typename Division::Cross[2]>();  // a step may overtake by one
  const Offset matrix = blockIdx.x;
  Division division = {n};
  division.for_each_entry([&](T& of_a, T& of_u, int i, int j) {
    of_a = a(matrix, i, j);
    of_u = i == j ? T(divide(RealOf<T>(1), real(u(matrix, i, i)))) : u(matrix, i, j);
  });
#pragma unroll
  for (int part = 0; part < OWN; ++part)
#pragma unroll 1
    for (int k = part * Division::SIDE; k < min(n, (part + 1) * Division::SIDE); ++k) {
      division.share(k, part, crosses[k % 2]);
      division.update(k, part, crosses[k % 2]);
    }
  division.for_each_entry([&](T entry, T, int i, int j) {
    a(matrix, j, i) = conj(entry);
    a(matrix, i, j) = entry;
  });
}
