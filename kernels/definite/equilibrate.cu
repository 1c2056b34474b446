// Scales both sides of the matrices of a pencil or a linear system by powers of two, which bring
// the definite matrix's diagonal near 1 (LAPACK: poequb). `scale_rows` undoes that on the
// eigenvectors. stedc/definite/equilibrate.py is the twin.
#include "common/views.cuh"
#include "definite/equilibrate.cuh"
#include "scaling/mirror.cuh"
#include "scaling/orient.cuh"

// A thread finds the exponent of the power of two that scales one row and its column.
template <class T>
__global__ void find_row_exponents(Triangle<T> a, double shift, Offset total_rows, int n,
                                   int* out) {
  const Offset row = Offset(blockIdx.x) * THREADS + threadIdx.x;
  if (row < total_rows) out[row] = row_exponent(a(row / n, row % n, row % n), shift);
}

// `parts` blocks share a matrix. Each finds the largest exponent that its entries will have once
// both sides are scaled by `rows`.
template <class T>
__global__ void __launch_bounds__(THREADS)
    find_largest_exponent(Triangle<T> a, RowExponents rows, int n, int parts, int* largest) {
  search_triangle(a, n, parts, NO_EXPONENT, largest, [&](T entry, int matrix, int i, int j) {
    return scaled_exponent(entry, rows(matrix, i) + rows(matrix, j));
  });
}

// Scales both sides of A + shift I by `rows`, and completes it from one triangle. A block takes a
// tile and its mirror image. With `to_top`, one more power of two takes the largest entry to just
// below 2^TOP_EXPONENT.
template <class T>
__global__ void __launch_bounds__(THREADS)
    equilibrate_and_mirror(Triangle<T> a, double shift, RowExponents rows, int n, int parts,
                           const int* largest, int to_top, Scaled<T> out) {
  MirroredTile<T> tile(a, n);
  tile.load();
  const int found = largest_of_parts(largest, tile.matrix, parts);
  const int lift = to_top ? lift_to_top<T>(found) : 0;
  const bool finite = found != NOT_FINITE_EXPONENT;
  if (tile.leads()) {
    out.exponent[tile.matrix] = -lift;
    out.info[tile.matrix] = finite ? SOLVED : NOT_FINITE;
  }
  tile.store(out.a, [&](T entry, int i, int j) {
    const int k = rows(tile.matrix, i) + rows(tile.matrix, j) + lift;
    return finite ? equilibrated(entry, i == j, shift, k) : T(0);
  });
}

// A block takes 32 of one matrix's k eigenvectors, makes their first entries real and not negative,
// and scales their rows. If an entry is then not finite, it flags the matrix in `not_finite`,
// unless that is null.
template <class T>
__global__ void __launch_bounds__(STRIP_THREADS)
    scale_rows(T* v, RowExponents rows, int n, int k, int* not_finite) {
  const int strips = ceil_div(k, 32);
  const Offset matrix = blockIdx.x / strips;
  Magnitude<T> largest = 0;
  orient_columns(v + matrix * n * k, n, k, blockIdx.x % strips * 32, false, true,
                 [&](T entry, int row) {
                   entry = times_power_of_two(entry, rows(matrix, row));
                   largest = max(largest, magnitude(entry));
                   return entry;
                 });
  if (not_finite && !is_finite<T>(largest)) not_finite[matrix] = 1;
}
