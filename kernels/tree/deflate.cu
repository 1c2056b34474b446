// A block deflates one merge.
#include "tree/deflate.cuh"

template <class Real>
__global__ void __launch_bounds__(1024)
    deflate(int size, double tolerance, RankOne<Real> updates, BasisVector<Real>* rotated,
            int* spare, Deflation<Real> out) {
  const Offset merge = blockIdx.x;
  constexpr int HEAD = 32 * sizeof(Real) / sizeof(unsigned);
  unsigned* shared = dynamic_shared<unsigned>(HEAD + 4 * ceil_div(size, 32));
  const DeflationScratch<Real> scratch = {rotated + merge * size, spare + merge * size,
                                          shared + HEAD, reinterpret_cast<Real*>(shared)};
  Deflator<Real>{Crew::whole_block(), updates.at(merge, size), out.at(merge, size), scratch, size}
      .deflate(tolerance);
}
