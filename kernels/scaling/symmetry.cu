// Whether max|A - A^H| <= atol / 4 + rtol max|A|, in double precision.
#include "common/collectives.cuh"
#include "common/views.cuh"
#include "scaling/powers.cuh"

constexpr int THREADS = 256, WARPS = THREADS / 32;

// Of A / 4. As bits, so that a NaN wins every maximum.
struct Extremes {
  Word asymmetry, entry;
};

// No difference or modulus of quarters overflows. A plain conversion would flush a subnormal.
template <class Real>
INLINE double quarter(Real x) {
  return fabs(x) < 1 ? double(multiply_no_ftz(x, Real(0x1p30))) * 0x1p-32 : double(x) / 4;
}

INLINE double modulus(double re, double im) {
  const double high = max(fabs(re), fabs(im)), low = min(fabs(re), fabs(im));
  return low > 0 ? high * sqrt(1 + low / high * (low / high)) : high;
}

// `parts` blocks share a matrix's rows, a warp to a row.
template <class T>
__global__ void __launch_bounds__(THREADS)
    find_asymmetry(Strided<T> a, int n, int parts, Extremes* found) {
  const int matrix = blockIdx.x / parts;
  Extremes own = {0, 0};
  for (int i = blockIdx.x % parts * WARPS + warp_index(); i < n; i += parts * WARPS)
    for (int j = lane_index(); j < n; j += 32) {
      const T x = a(matrix, i, j), y = a(matrix, j, i);
      const double re = quarter(real(x)), im = quarter(imag(x));
      own.asymmetry =
          max(own.asymmetry, magnitude(modulus(re - quarter(real(y)), im + quarter(imag(y)))));
      own.entry =
          max(own.entry, is_finite<T>(magnitude(x)) ? magnitude(modulus(re, im)) : ~Word(0) >> 1);
    }
  auto& scratch = static_shared<Word[2][WARPS]>();
  const WarpSet warps = WarpSet::whole_block();
  own = {warps.maximum(own.asymmetry, scratch[0]), warps.maximum(own.entry, scratch[1])};
  if (threadIdx.x == 0) found[blockIdx.x] = own;
}

// A thread judges one matrix.
template <class Real>
__global__ void judge_symmetry(const Extremes* found, int batch, int parts, Real atol, Real rtol,
                               int* info) {
  const Offset matrix = Offset(blockIdx.x) * blockDim.x + threadIdx.x;
  if (matrix >= batch) return;
  Extremes all = {0, 0};
  for (int part = 0; part < parts; ++part) {
    const Extremes one = found[matrix * parts + part];
    all = {max(all.asymmetry, one.asymmetry), max(all.entry, one.entry)};
  }
  const bool within = bit_cast<Real>(all.asymmetry) <= atol / 4 + rtol * bit_cast<Real>(all.entry);
  info[matrix] = !is_finite<Real>(all.entry) ? NOT_FINITE : within ? SOLVED : NOT_HERMITIAN;
}
