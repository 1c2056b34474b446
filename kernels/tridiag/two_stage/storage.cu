// Copies the band of a matrix that has been reduced to band form into band storage, and writes the
// ones and zeros of the reflectors in its place. A warp takes a row.
#include "common/collectives.cuh"
#include "tridiag/two_stage/band.cuh"

// Completes the reflector in row i with its 1, which lies `offset` columns right of the diagonal,
// and with zeros from `clear` columns left of the diagonal.
template <class T>
INLINE void complete_reflector(T* diagonal, int i, int n, int offset, int clear) {
  __syncwarp();
  for (int k = lane_index() - min(i, clear); k <= offset && i + k < n; k += 32)
    diagonal[k] = k == offset ? 1 : 0;
}

// Entry (i, k) of `band` is A[i + k][i]. If `clear` is 0, a is left as it is.
template <class T>
__global__ void extract_band(T* a, Offset total_rows, int n, int order, int clear, T* band) {
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index();
  if (row >= total_rows) return;
  const int i = row % n;
  T* diagonal = a + (row / n * order + i) * order + i;
  for (int k = lane_index(); k <= BANDWIDTH; k += 32)
    band[row * (BANDWIDTH + 1) + k] = i + k >= n ? T(0)
                                      : k        ? conj(diagonal[k])
                                                 : T(real(*diagonal));
  if (clear) complete_reflector(diagonal, i, n, BANDWIDTH, clear);
}

// For an SVD. Entry (i, k) of `band` is A[i][i + k]. `left` and `right` hold the factored panels of
// the two sides. The band's triangles on the diagonal are the adjoints of those in `left`, and the
// triangles beside them are in `right`.
template <class T>
__global__ void extract_upper_band(T* left, T* right, Offset total_rows, int n, int order,
                                   int clear, T* band) {
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index();
  if (row >= total_rows) return;
  const int i = row % n, depth = i % BANDWIDTH;
  const Offset diagonal = (row / n * order + i) * order + i;
  for (int k = lane_index(); k <= BANDWIDTH; k += 32) {
    if (k <= depth) band[(row - k) * (BANDWIDTH + 1) + k] = conj(left[diagonal - k]);
    if (i + k >= n || depth + k >= BANDWIDTH)
      band[row * (BANDWIDTH + 1) + k] = i + k < n ? right[diagonal + k] : T(0);
  }
  complete_reflector(left + diagonal, i, n, 0, clear);
  complete_reflector(right + diagonal, i, n, BANDWIDTH, clear);
}
