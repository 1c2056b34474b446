// The merges' eigenvector matrices are real, so a complex row is multiplied by them as two real
// rows: its real part and its imaginary part.
#include "common/operands.cuh"
#include "common/warps.cuh"

// A warp takes one of the batch's `count` complex rows in x. With `separates` it copies the row to
// two rows of `parts`, and otherwise it copies those two rows back.
template <class Real>
__global__ void copy_parts(RowsBatch<Complex<Real>> x, RowsBatch<Real> parts, Offset count,
                           int separates) {
  const Offset item = own_item();
  if (item >= count) return;
  Complex<Real>* const __restrict__ row = x[item / x.rows].from(item % x.rows, 0).data;
  Real* const __restrict__ re = parts[item / x.rows].from(item % x.rows * 2, 0).data;
  Real* const __restrict__ im = re + parts.row_stride;
  if (separates) {
#pragma unroll 8
    for (int j = lane_index(); j < x.columns; j += 32) {
      const Complex<Real> entry = row[j];
      re[j] = entry.re, im[j] = entry.im;
    }
  } else {
#pragma unroll 8
    for (int j = lane_index(); j < x.columns; j += 32) row[j] = {re[j], im[j]};
  }
}
