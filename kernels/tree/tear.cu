// A block scales one tridiagonal matrix, splits it, and tears it into leaves (LAPACK: stedc, laed0).
#include "scaling.cuh"
#include "tree/ql.cuh"
#include "tree/records.cuh"

constexpr int PADDING = 4;  // above every eigenvalue of a scaled matrix

template <class Real>
__global__ void tear(const Real* d, const Real* e, int n, int padded, int leaf, Torn<Real> out) {
  const Offset matrix = blockIdx.x;
  d += matrix * n, e += matrix * (n - 1);
  Magnitude<Real> largest = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    largest = max(largest, max(magnitude(d[i]), magnitude(i < n - 1 ? e[i] : 0)));
  const Scaling<Real> scaled(block_max(largest, static_shared<Magnitude<Real>[32]>()));
  if (threadIdx.x == 0) out.exponent[matrix] = scaled.exponent, out.info[matrix] = scaled.info();

  const auto coupling = [&](int i) -> Real {
    if (i < 0 || i >= n - 1) return 0;
    const Real x = scaled(e[i]);
    return splits(scaled(d[i]), x, scaled(d[i + 1]), Real(1)) ? 0 : x;
  };
  for (int i = threadIdx.x; i < padded; i += blockDim.x) {
    Real diagonal = i < n ? scaled(d[i]) : PADDING;
    if (i % leaf == leaf - 1) diagonal -= fabs(coupling(i));
    if (i % leaf == 0) diagonal -= fabs(coupling(i - 1));
    out.d[matrix * padded + i] = diagonal;
    out.e[matrix * padded + i] = coupling(i);
  }
}
