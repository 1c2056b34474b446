// The Rayleigh quotients v^H A v of the negative eigenvalues, and bounds on their rounding: see
// rayleigh.cuh. A block forms one tile of A V in registers, and stores only sums down its columns.
//
// The eigenvalues ascend, so a block returns at once if the eigenvalue of its first column is not
// negative, with or without the shift. A positive definite matrix therefore costs no product.
#include "calculus/rayleigh.cuh"

#include "common/collectives.cuh"
#include "common/register_product.cuh"

// A tile of the product of the scaled A with V, and the sums of its rows of |A|.
template <class T>
struct RayleighTile {
  using Real = RealOf<T>;
  struct Shared {
    Slice<T> rows, columns;
    Real row_sums[SIDE];
    RayleighSums<Real> of_warps[THREADS / 32][SIDE];
  };

  Shared& shared = static_shared<Shared>();
  const Entries<T> given;
  const Strided<T> v;
  const Scaling<T> scaling;
  const Offset matrix;
  const int n, top, left;
  T total[OWN][OWN] = {}, of_a[OWN], of_v[OWN];

  INLINE RayleighTile(Entries<T> given, Strided<T> v, Scaling<T> scaling, Offset matrix, int n,
                      int top, int left)
      : given(given), v(v), scaling(scaling), matrix(matrix), n(n), top(top), left(left) {}

  // Neighbouring threads read along a row, both of A and of V.
  static INLINE int fetched_row(int m) { return m * ACROSS + threadIdx.x / DEPTH; }
  static INLINE int fetched_depth(int m) { return m * (THREADS / SIDE) + threadIdx.x / SIDE; }

  INLINE void fetch(int first) {
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const int i = top + fetched_row(m), k = first + threadIdx.x % DEPTH;
      const int depth = first + fetched_depth(m), j = left + threadIdx.x % SIDE;
      of_a[m] = i < n && k < n ? given(matrix, i, k) : T(0);
      of_v[m] = depth < n && j < n ? v(matrix, depth, j) : T(0);
    }
  }

  // The sums are compensated. Plain ones of many equal terms, as in a graph's Laplacian, would err
  // by more than the rounding that they are to be compared with.
  INLINE void multiply() {
    T rest[OWN][OWN] = {};
    Real row_sums[OWN] = {};
    fetch(0);
#pragma unroll 1
    for (int first = 0; first < n; first += DEPTH) {
      __syncthreads();
#pragma unroll
      for (int m = 0; m < OWN; ++m) {
        of_a[m] = scaling(of_a[m]), row_sums[m] += modulus(of_a[m]);
        shared.columns.at(fetched_depth(m), threadIdx.x % SIDE) = conj(of_v[m]);
      }
      shared.rows.store(of_a);
      __syncthreads();
      fetch(first + DEPTH);
      add_products(rest, shared.rows, shared.columns);
#pragma unroll
      for (int i = 0; i < OWN * OWN; ++i) {
        T &sum = total[i / OWN][i % OWN], &term = rest[i / OWN][i % OWN];
        const T before = sum;
        sum = before + term;
        term = term - (sum - before);
      }
    }
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const Real sum = group_sum<DEPTH>(row_sums[m]);
      if (threadIdx.x % DEPTH == 0) shared.row_sums[fetched_row(m)] = sum;
    }
    __syncthreads();
  }

  // Over this thread's rows, in the c-th of its columns.
  INLINE RayleighSums<Real> own_sums(int c) const {
    const int j = left + Slice<T>::line(threadIdx.x % ACROSS, c);
    RayleighSums<Real> sums = {};
#pragma unroll
    for (int r = 0; r < OWN; ++r) {
      const int row = Slice<T>::line(threadIdx.x / ACROSS, r), i = top + row;
      if (i >= n || j >= n) continue;
      const T x = v(matrix, i, j);
      const Real size = modulus(x), root = sqrt(fabs(real(scaling(given.a(matrix, i, i)))));
      sums.add(RayleighSums<Real>{inner(x, total[r][c]), size * shared.row_sums[row] * size,
                                  size * root});
    }
    return sums;
  }

  // `out` starts at the tile's first column.
  INLINE void store_sums(RayleighSums<Real>* out) {
    static_assert(2 * ACROSS == 32);
#pragma unroll
    for (int c = 0; c < OWN; ++c) {
      RayleighSums<Real> sums = own_sums(c);
      sums.add(RayleighSums<Real>{from_partner(sums.quotient, ACROSS),
                                  from_partner(sums.by_rows, ACROSS),
                                  from_partner(sums.by_diagonal, ACROSS)});
      if (lane_index() < ACROSS)
        shared.of_warps[warp_index()][Slice<T>::line(lane_index(), c)] = sums;
    }
    __syncthreads();
    if (int(threadIdx.x) >= min(SIDE, n - left)) return;
    RayleighSums<Real> sums = {};
#pragma unroll
    for (const auto& of_warp : shared.of_warps) sums.add(of_warp[threadIdx.x]);
    out[threadIdx.x] = sums;
  }
};

// `parts` is (matrices, tiles down a column, n).
template <class T>
__global__ void __launch_bounds__(THREADS)
    sum_rayleigh(Entries<T> given, Strided<RealOf<T>> w, Strided<T> v, int n, double shift,
                 RayleighSums<RealOf<T>>* parts) {
  const int side = ceil_div(n, SIDE), down = blockIdx.x % side,
            left = blockIdx.x / side % side * SIDE;
  const Offset matrix = blockIdx.x / (side * side);
  if (!is_negative(widened(w(matrix, 0, left)), shift)) return;
  RayleighTile<T> tile(given, v, rayleigh_scaling<T>(w, matrix, n), matrix, n, down * SIDE, left);
  tile.multiply();
  tile.store_sums(parts + (matrix * side + down) * n + left);
}
