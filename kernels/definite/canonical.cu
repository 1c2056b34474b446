// Canonical orthogonalisation of a pencil (A, B) with a nearly singular B = Q diag(w) Q^H. The
// columns of X = Q diag(w)^(-1/2) with the smallest w are *dropped*, and the others give the
// standard problem C = X^H A X. stedc/definite/canonical.py is the twin.
//
// These are the passes between the GEMMs. In each, a warp takes one of `count` matrices, rows or
// columns, and its lanes share out the entries.
#include "common/warps.cuh"
#include "scaling/per_matrix.cuh"

// A warp counts the eigenvalues of one B that are kept: those above rcond times the largest. A B
// with an eigenvalue below -slack times the largest fails as indefinite.
template <class Real>
__global__ void find_rank(Offset count, const Real* w, const int* solved, int n, double rcond,
                          double slack, int* rank, int* info) {
  const Offset matrix = own_item();
  if (matrix >= count) return;
  w += matrix * n;
  const double largest = w[n - 1];
  int kept = 0;
  for (int i = lane_index(); i < n; i += 32) kept += w[i] > rcond * largest;
  kept = group_sum<32>(kept);
  const int status = w[0] < -slack * largest ? n : solved[matrix];
  if (lane_index() == 0) info[matrix] = status, rank[matrix] = status == SOLVED ? kept : 0;
}

// A warp forms one row of X. The last `rank` columns of Q, which are kept, come first in X, and the
// dropped columns follow.
template <class T>
__global__ void form_basis(Offset count, const RealOf<T>* w, const T* q, const int* rank, int n,
                           double rounding, T* x) {
  const Offset row = own_item(), matrix = row / n;
  if (row >= count) return;
  w += matrix * n;
  const int kept = rank[matrix];
  const double largest = w[n - 1];
  const double least_share = rounding * rounding * (kept ? largest / w[n - kept] : 1);
  for (int j = lane_index(); j < n; j += 32) {
    const int source = j < kept ? j + n - kept : j - kept;
    const double share = kept ? max(fabs(w[source] / largest), least_share) : least_share;
    x[row * n + j] = inverse_sqrt(j < kept ? w[source] : RealOf<T>(share)) * q[row * n + source];
  }
}

// A warp sums |re| + |im| along one row of c. If `ranks` is given, it first zeroes the entries that
// lie in a dropped row or column.
template <class T>
__global__ void sum_rows(Offset count, T* c, PerMatrix ranks, int n, RealOf<T>* sums) {
  const Offset row = own_item();
  if (row >= count) return;
  const int rank = ranks.values ? ranks[row / n] : n;
  RealOf<T> sum = 0;
  for (int j = lane_index(); j < n; j += 32) {
    if (row % n >= rank || j >= rank) c[row * n + j] = T(0);
    sum += fabs(real(c[row * n + j])) + fabs(imag(c[row * n + j]));
  }
  sum = group_sum<32>(sum);
  if (lane_index() == 0) sums[row] = sum;
}

// A warp takes one dropped column x of X, and marks the pencil MASSLESS if x^H A x or A x is too
// large for x to be dropped. `forces` holds X^H A, and `sums` what `sum_rows` found for A. The twin
// explains the two bounds.
template <class T>
__global__ void check_dropped(Offset count, const T* x, Offset x_stride, const T* forces,
                              const RealOf<T>* sums, PerMatrix rank, int n, double rcond,
                              int* info) {
  const Offset row = own_item(), matrix = row / n;
  if (row >= count || row % n < rank[matrix]) return;
  double norm = 0, local = 0, length = 0, energy = 0, force = 0;
  for (int i = lane_index(); i < n; i += 32) {
    const T entry = x[matrix * x_stride + Offset(i) * n + row % n], own = forces[row * n + i];
    norm = max(norm, double(sums[matrix * n + i]));
    local += wide_square(entry) * sums[matrix * n + i];
    length += wide_square(entry);
    energy += real(own * entry);
    force += wide_square(own);
  }
  norm = group_max<32>(norm), local = group_sum<32>(local), length = group_sum<32>(length);
  energy = fabs(group_sum<32>(energy)), force = group_sum<32>(force);
  const bool massless = energy > DEPENDENT_ENERGY * (norm + rcond * local) ||
                        force > DEPENDENT_FORCE * norm * norm + rcond * local * local / length;
  if (massless && lane_index() == 0) info[matrix] = MASSLESS;
}

// A warp sets the dropped diagonal entries of one C to twice Gershgorin's bound on the other
// eigenvalues, so that the dropped pairs sort last.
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

// A warp takes one row of the eigenvalues or eigenvectors x, and sets its entries in the dropped
// pairs to `value`. The k columns of x are the pairs from index `first` on.
template <class T>
__global__ void fill_columns(Offset count, T* x, const int* info, PerMatrix rank, int first,
                             int rows, int k, double value) {
  const Offset row = own_item(), matrix = row / rows;
  if (row >= count || info[matrix] != SOLVED) return;
  for (int j = max(rank[matrix] - first, 0) + lane_index(); j < k; j += 32)
    x[row * k + j] = T(RealOf<T>(value));
}
