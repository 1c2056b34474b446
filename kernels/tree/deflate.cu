// A block deflates one merge (LAPACK: laed2). deflate.cuh has the method.
#include "tree/deflate.cuh"

// The bit sets that mark the merge's poles are in shared memory if ON_CHIP, and otherwise in
// `sets`. IS_ARROW says that the merge is an SVD's.
template <class Real, bool ON_CHIP, bool IS_ARROW>
__global__ void __launch_bounds__(1024)
    deflate(int size, DeflationLimits limits, RankOne<Real> updates, BasisVector<Real>* rotated,
            int* spare, unsigned* sets, Deflation<Real> out) {
  const Offset merge = blockIdx.x;
  constexpr int HEAD = 32 * sizeof(Real) / sizeof(unsigned);  // a value for each warp
  const int words = set_words(size);
  unsigned* shared = dynamic_shared<unsigned>(HEAD + ON_CHIP * words);
  const DeflationScratch<Real> scratch = {rotated + merge * size, spare + merge * size,
                                          ON_CHIP ? shared + HEAD : sets + merge * words,
                                          reinterpret_cast<Real*>(shared)};
  Deflator<Real, IS_ARROW>{WarpSet::whole_block(), updates.at(merge, size), out.at(merge, size),
                           scratch, size}
      .deflate(limits);
}
