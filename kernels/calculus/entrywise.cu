// Simple operations on batches of matrices with any strides: products of narrow matrices, scaling
// of columns, mirroring, and the norms of columns. A thread takes one entry of the result, except
// in `measure_columns`. All sums are taken in double precision.
#include "calculus/entrywise.cuh"
#include "common/collectives.cuh"

// out = alpha a b, or with `adds`, out += alpha a b. The matrices are so narrow that a tiled
// product would mostly multiply padding.
template <class T>
__global__ void multiply_narrow(Extent extent, View<T> a, View<T> b, int terms, double alpha,
                                int adds, T* out) {
  const Position at(extent);
  if (!at.exists) return;
  typename View<T>::Wide sum = 0;
#pragma unroll 4
  for (int k = 0; k < terms; ++k)
    sum = fma(a(at.matrix, at.row, k), b(at.matrix, k, at.column), sum);
  store_rounded(out[at.index], adds ? widened(out[at.index]) + alpha * sum : alpha * sum);
}

// out = x diag(weights)^power, which with `adds` is added to out. A power of 0 copies x.
template <class T, class Out>
__global__ void weigh(Extent extent, View<T> x, View<RealOf<T>> weights, int power, int adds,
                      Out* out) {
  const Position at(extent);
  if (!at.exists) return;
  auto entry = x(at.matrix, at.row, at.column);
  for (int k = 0; k < power; ++k) entry = weights(at.matrix, 0, at.column) * entry;
  store_rounded(out[at.index], adds ? widened(out[at.index]) + entry : entry);
}

// Completes Hermitian matrices from the lower triangles of x. Entries below the diagonal keep their
// values, so x may be `out`.
template <class T, class Out>
__global__ void mirror_entries(Extent extent, Strided<T> x, Out* out) {
  const Position at(extent);
  if (!at.exists) return;
  auto entry = widened(x(at.matrix, max(at.row, at.column), min(at.row, at.column)));
  if (at.row == at.column) entry = real(entry);
  store_rounded(out[at.index], at.row < at.column ? conj(entry) : entry);
}

// Over a team of one thread, one warp or the whole block.
template <class Operation>
INLINE double team_reduce(double x, int team, Operation operation) {
  if (team > 1) x = group_reduce<32>(x, operation);
  if (team <= 32) return x;
  auto& of_warps = static_shared<double[32]>();
  __syncthreads();
  if (lane_index() == 0) of_warps[warp_index()] = x;
  __syncthreads();
  x = of_warps[0];
  for (int warp = 1; warp < team / 32; ++warp) x = operation(x, of_warps[warp]);
  return x;
}

// `team` threads (1, a warp or the block) take one column y of `matrices`, and find its norm.
// `torques`, unless null, gets the imaginary part of x^H y, where x is the same column of `basis`.
// y is scaled before it is squared, so that no square overflows or underflows.
template <class T>
__global__ void measure_columns(Extent extent, View<T> matrices, View<T> basis, int team,
                                RowMajor<double> norms, RowMajor<double> torques) {
  const Offset own = Offset(blockIdx.x) * (blockDim.x / team) + threadIdx.x / team;
  const Offset last = extent.entries / extent.rows - 1, matrix = min(own, last) / extent.columns;
  const int column = min(own, last) - matrix * extent.columns, rank = threadIdx.x % team;
  const auto add = [](double a, double b) { return a + b; };
  double largest = 0, squares = 0, torque = 0;
#pragma unroll 4
  for (int row = rank; row < extent.rows; row += team) {
    const auto y = matrices(matrix, row, column);
    largest = max(largest, max(fabs(real(y)), fabs(imag(y))));
  }
  largest = team_reduce(largest, team, [](double a, double b) { return max(a, b); });
  const Scaling<double> scaling(magnitude(largest));
#pragma unroll 4
  for (int row = rank; row < extent.rows; row += team) {
    const auto y = matrices(matrix, row, column);
    squares = add_square(times_power_of_two(y, -scaling.exponent), squares);
    if constexpr (IS_COMPLEX<T>) torque += imag(conj(basis(matrix, row, column)) * y);
  }
  squares = team_reduce(squares, team, add);
  if constexpr (IS_COMPLEX<T>) torque = team_reduce(torque, team, add);
  if (own > last || rank > 0) return;
  norms(matrix, 0, column) = times_power_of_two(sqrt(squares), scaling.exponent);
  if (torques.data) torques(matrix, 0, column) = torque;
}
