// The passes of canonical orthogonalisation that are not GEMMs. In each, a warp takes one of
// `count` matrices or rows, and its lanes take turns at the entries.
#include "common/collectives.cuh"
#include "common/constants.cuh"
#include "scaling/per_matrix.cuh"

constexpr int WARPS = 4;

INLINE Offset own_item() { return Offset(blockIdx.x) * WARPS + warp_index(); }

// How many of a matrix's ascending eigenvalues are kept.
template <class Real>
__global__ void find_rank(Offset count, const Real* w, const int* solved, int n, double rcond,
                          double slack, double smallest, int* rank, int* info) {
  const Offset matrix = own_item();
  if (matrix >= count) return;
  w += matrix * n;
  const double largest = w[n - 1];
  int kept = 0;
  for (int i = lane_index(); i < n; i += 32) kept += w[i] > rcond * largest && w[i] >= smallest;
  kept = group_sum<32>(kept);
  const int status = w[0] < -slack * largest ? n : solved[matrix];
  if (lane_index() == 0) info[matrix] = status, rank[matrix] = status == SOLVED ? kept : 0;
}

// One row of X: the last `rank` columns of Q, scaled and moved to the front.
template <class T>
__global__ void form_basis(Offset count, const RealOf<T>* w, const T* q, const int* rank, int n,
                           T* x) {
  const Offset row = own_item(), matrix = row / n;
  if (row >= count) return;
  for (int j = lane_index(); j < n; j += 32) {
    const int source = j + n - rank[matrix];
    x[row * n + j] = source < n ? inverse_sqrt(w[matrix * n + source]) * q[row * n + source] : T(0);
  }
}

template <class T>
__global__ void sum_rows(Offset count, const T* c, int n, RealOf<T>* sums) {
  const Offset row = own_item();
  if (row >= count) return;
  RealOf<T> sum = 0;
  for (int j = lane_index(); j < n; j += 32)
    sum += fabs(real(c[row * n + j])) + fabs(imag(c[row * n + j]));
  sum = group_sum<32>(sum);
  if (lane_index() == 0) sums[row] = sum;
}

// The diagonal of the dropped directions becomes twice Gershgorin's bound on the other eigenvalues.
template <class T>
__global__ void pad_diagonal(Offset count, const RealOf<T>* sums, PerMatrix rank, int n, T* c) {
  const Offset matrix = own_item();
  if (matrix >= count) return;
  RealOf<T> bound = 0;
  for (int i = lane_index(); i < n; i += 32) bound = max(bound, sums[matrix * n + i]);
  bound = group_max<32>(bound);
  for (int i = rank[matrix] + lane_index(); i < n; i += 32)
    c[(matrix * n + i) * n + i] = T(bound > 0 ? 2 * bound : 1);
}

// The dropped columns of one row of a result, whose k columns are the pairs from `first` on.
template <class T>
__global__ void fill_columns(Offset count, T* x, const int* info, PerMatrix rank, int first,
                             int rows, int k, double value) {
  const Offset row = own_item(), matrix = row / rows;
  if (row >= count || info[matrix] != SOLVED) return;
  for (int j = max(rank[matrix] - first, 0) + lane_index(); j < k; j += 32)
    x[row * k + j] = T(RealOf<T>(value));
}
