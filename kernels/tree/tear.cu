// A block tears one tridiagonal or bidiagonal matrix into the leaves of divide and conquer.
// tear.cuh has the method.
#include "tree/records.cuh"
#include "tree/tear.cuh"

template <class Real, bool BIDIAGONAL>
__global__ void tear(const Real* d, const Real* e, int n, int padded, int leaf, Torn<Real> out) {
  const Offset matrix = blockIdx.x;
  const Scaling<Real> scaled = tear_matrix<BIDIAGONAL>(
      d + matrix * n, e + matrix * (n - 1), n, padded, leaf, out.d + matrix * padded,
      out.e + matrix * padded, out.tilt + matrix * (padded / leaf),
      static_shared<Magnitude<Real>[32]>());
  if (threadIdx.x == 0) out.exponent[matrix] = scaled.exponent, out.info[matrix] = scaled.info();
}
