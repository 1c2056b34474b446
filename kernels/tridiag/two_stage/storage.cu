// Into band storage, where entry (i, k) is A[i + k][i].
#include "common/collectives.cuh"
#include "tridiag/two_stage/band.cuh"

// A warp takes the band out of one row of the reduced matrix. Unless `clear` is 0, it then
// completes the row's reflector with its 1, and with zeros from `clear` columns left of the
// diagonal.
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
  __syncwarp();
  for (int k = lane_index() - min(i, clear); clear && k <= BANDWIDTH && i + k < n; k += 32)
    diagonal[k] = k == BANDWIDTH ? 1 : 0;
}
