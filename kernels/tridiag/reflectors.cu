// Forms the triangular T in H_0 H_1 ... = I - V T V^H for each block of reflectors, from the Gram
// matrix V^H V (LAPACK: larft). A warp takes one row of a T.
#include "tridiag/reflectors.cuh"

// gram and t are (matrices, blocks, BLOCK, BLOCK). The last block may hold fewer reflectors.
template <class T, int BLOCK>
__global__ void triangular_factors(const T* gram, const T* tau, int tau_stride, int reflectors,
                                   T* t) {
  const Offset row = Offset(blockIdx.x) * (blockDim.x / 32) + warp_index(), block = row / BLOCK;
  const int blocks = ceil_div(reflectors, BLOCK), first = block % blocks * BLOCK;
  gram += block * BLOCK * BLOCK;
  form_factor_row<BLOCK>(
      row % BLOCK, min(BLOCK, reflectors - first),
      [=](int l, int k) { return gram[l * BLOCK + k]; }, tau + block / blocks * tau_stride + first,
      t + row * BLOCK);
}
