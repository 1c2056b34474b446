// Writes `width` columns of U, the eigenvectors of a merge's rank-one update, from column `first`
// on. U's rows are in the order of the halves' columns, not that of the sorted poles. A thread
// takes BAND rows of one column. stedc/tree/vectors.py is the twin.
#include "tree/vectors.cuh"

using shapes::Merges::BAND;

template <class Real>
struct BandShared {
  UpdateRow<Real> rows[BAND];
  int source[BAND];
};

template <class Real>
__global__ void update_vectors(int size, Merge<Real> merges, int first, int width, Real* u) {
  auto& shared = static_shared<BandShared<Real>>();
  const int strips = ceil_div(width, blockDim.x), bands = ceil_div(size, BAND);
  const Offset index = blockIdx.x / (strips * bands);
  const int top = blockIdx.x / strips % bands * BAND, height = min(BAND, size - top);
  const int column = blockIdx.x % strips * blockDim.x + threadIdx.x;
  const Merge<Real> merge = merges.at(index, size);
  for (int i = threadIdx.x; i < height; i += blockDim.x) {
    shared.rows[i] = UpdateRow<Real>(merge, top + i);
    shared.source[i] = merge.update.source[top + i];
  }
  const UpdateColumn<Real> own(merge, first + min(column, width - 1));
  __syncthreads();
  if (column >= width) return;
  u += index * size * width + column;
#pragma unroll 4
  for (int i = 0; i < height; ++i) u[Offset(shared.source[i]) * width] = own.entry(shared.rows[i]);
}
