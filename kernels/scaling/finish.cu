// The last stage of a solve: scale the eigenvalues back, set each matrix's status, and *orient* the
// eigenvectors, which makes their first entries real and not negative. stedc/scaling/finish.py is
// the twin.
#include "scaling/finish.cuh"
#include "scaling/orient.cuh"

// What one scaling left of each matrix; null if it did not take place.
struct ScalingRecord {
  const int *exponent, *info;
};

// A block orients 32 of one matrix's k eigenvectors, or fills them with NaN. A matrix's first block
// also scales its eigenvalues back.
template <class T>
__global__ void __launch_bounds__(STRIP_THREADS)
    finish(const RealOf<T>* w, int w_stride, const int* converged, ScalingRecord first,
           ScalingRecord second, int n, int k, int upside_down, Solution<T> out) {
  const int strips = out.v ? ceil_div(k, 32) : 1, left = blockIdx.x % strips * 32;
  const Offset matrix = blockIdx.x / strips;
  const int exponent = first.exponent[matrix] + (second.info ? second.exponent[matrix] : 0);
  const bool finite = first.info[matrix] == SOLVED && !(second.info && second.info[matrix]);
  const bool failed = out.store_eigenvalues(matrix, k, w + matrix * w_stride, exponent, finite,
                                            !converged || converged[matrix], left == 0);
  if (out.v)
    orient_columns(out.v + matrix * n * k, n, k, left, upside_down, failed,
                   [&](T entry, int) { return failed ? not_a_number<T>() : entry; });
}
