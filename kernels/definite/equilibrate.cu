// Scales the matrices of a pencil or of a linear system by the definite one's diagonal, and undoes
// that on the eigenvectors.
#include "common/views.cuh"
#include "definite/equilibrate.cuh"
#include "scaling/mirror.cuh"
#include "scaling/orient.cuh"

// A thread takes one row.
template <class T>
__global__ void find_row_exponents(Triangle<T> a, double shift, Offset total_rows, int n,
                                   int* out) {
  const Offset row = Offset(blockIdx.x) * THREADS + threadIdx.x;
  if (row < total_rows) out[row] = row_exponent(a(row / n, row % n, row % n), shift);
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    find_largest_exponent(Triangle<T> a, RowExponents rows, int n, int parts, int* largest) {
  search_triangle(a, n, parts, NO_EXPONENT, largest, [&](T entry, int matrix, int i, int j) {
    return scaled_exponent(entry, rows(matrix, i) + rows(matrix, j));
  });
}

// Scales both sides of A + shift I by `rows`. With `to_top`, the whole is then scaled as well.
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

// A block orients 32 of one matrix's k eigenvectors, and scales their rows. Unless
// `not_finite` is null, it flags a matrix with an entry that is then not finite.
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
