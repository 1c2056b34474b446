// Two checks that a matrix is Hermitian. The first two kernels compare A - A^H with the caller's
// tolerances, and the last two with the size of each row. stedc/scaling/symmetry.py is the twin.
#include "common/collectives.cuh"
#include "common/tiles.cuh"
#include "common/views.cuh"
#include "scaling/powers.cuh"

using namespace shapes::Passes;

// Of A / 4. As bits, so that a NaN wins every maximum.
struct Extremes {
  Word asymmetry, entry;
};

// No difference or modulus of quarters overflows.
template <class Real>
INLINE double quarter(Real x) {
  return widened(x) / 4;
}

INLINE double modulus(double re, double im) {
  const double high = max(fabs(re), fabs(im)), low = min(fabs(re), fabs(im));
  return low > 0 ? high * sqrt(1 + low / high * (low / high)) : high;
}

// `parts` blocks share a matrix's rows, a warp to a row. Each block stores the largest entries of
// |A - A^H| / 4 and of |A| / 4 that it has seen.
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

// A thread judges whether one matrix has max|A - A^H| <= atol + rtol max|A|.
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

// A quick test that spares most matrices `check_hermitian`, which reads them four times. It judges
// each entry (i, j) of A - A^H by the diagonal entries i and j, which are at most the sizes of
// their rows. A matrix that passes would therefore pass the full check, and any other is marked
// `doubtful`. A block takes a tile and its mirror image.
template <class T>
__global__ void __launch_bounds__(THREADS)
    screen_hermitian(Strided<T> a, int n, double eps, int* doubtful) {
  using Real = RealOf<T>;
  constexpr int OWN = TILE / WARPS;
  auto& mirrored = static_shared<T[TILE][TILE + 1]>();
  const int side = ceil_div(n, TILE), pairs = side * (side + 1) / 2, lane = lane_index();
  const TilePair pair = tile_pair(blockIdx.x % pairs);
  const Offset matrix = blockIdx.x / pairs;
  const auto index = [&](int tile, int i) { return min(tile * TILE + i, n - 1); };
  const auto root = [&](int i) { return sqrt(fabs(real(a(matrix, i, i)))); };
  const int i = index(pair.high, lane), j = index(pair.low, lane);
  T own[OWN], other[OWN];
#pragma unroll
  for (int m = 0, row = warp_index(); m < OWN; ++m, row += WARPS)
    own[m] = a(matrix, index(pair.high, row), j), other[m] = a(matrix, index(pair.low, row), i);
  const Real of_rows = root(i) * sqrt(Real(eps)) / 2, of_column = root(j);
#pragma unroll
  for (int m = 0; m < OWN; ++m) mirrored[m * WARPS + warp_index()][lane] = other[m];
  __syncthreads();
  bool passes = true;
#pragma unroll
  for (int m = 0, row = warp_index(); m < OWN; ++m, row += WARPS) {
    const T x = own[m], y = conj_no_ftz(mirrored[lane][row]);
    const Real tolerance = from_lane(of_rows, row) * of_column;
    passes &= is_finite<T>(max(magnitude(x), magnitude(y))) && !magnitude(x) == !magnitude(y) &&
              max(magnitude(x - y), magnitude(power_of_two<Real>(3 - Traits<T>::BIAS))) <
                  magnitude(tolerance);
  }
  if (!passes) doubtful[matrix] = 1;
}

// The check by each row's own size. `parts` blocks share a matrix's rows. Each step needs all that
// they wrote in the step before.
//
// A few LANES take a row, so that a warp reads short runs both of A and of its transpose.
template <class T>
struct HermitianCheck {
  enum Finding { INFINITE = 1, SKEWED = 2, IN_LOWER = 4, IN_UPPER = 8 };
  static constexpr int LANES = 8, ROWS = 32 / LANES, IN_FLIGHT = 4;

  const Strided<T> a;
  const int matrix, n, part, parts;
  double* roots;  // of the largest entry of each row and column
  int* findings;  // by row

  // Folds found = visit(found, i, j, A[i, j], A[j, i]) along each row, and calls finish(i, found).
  template <class Visit, class Finish>
  INLINE void for_each_row(Visit visit, Finish finish) const {
    const int warps = blockDim.x / 32;
    // Past the end a lane repeats the last row or entry, so that no branch keeps its loads apart.
    for (int top = (part * warps + warp_index()) * ROWS; top < n; top += parts * warps * ROWS) {
      const int i = min(top + lane_index() / LANES, n - 1);
      Word found = 0;
      for (int first = lane_index() % LANES; first < n; first += LANES * IN_FLIGHT) {
        const auto column = [=](int m) { return min(first + LANES * m, n - 1); };
        T x[IN_FLIGHT], y[IN_FLIGHT];
#pragma unroll
        for (int m = 0; m < IN_FLIGHT; ++m)
          x[m] = a(matrix, i, column(m)), y[m] = a(matrix, column(m), i);
#pragma unroll
        for (int m = 0; m < IN_FLIGHT; ++m) found = visit(found, i, column(m), x[m], y[m]);
      }
      finish(i, found);
    }
  }

  INLINE void measure() const {
    for_each_row([](Word found, int, int, T x,
                    T y) { return max(found, Word(max(magnitude(x), magnitude(y)))); },
                 [&](int i, Word found) {
                   const Magnitude<T> largest = group_max<LANES>(Magnitude<T>(found));
                   if (lane_index() % LANES == 0)
                     roots[i] = sqrt(widened(bit_cast<RealOf<T>>(largest)));
                 });
  }

  INLINE void compare(double eps) const {
    double largest = 0;
    for (int i = lane_index(); i < n; i += 32) largest = max(largest, roots[i]);
    largest = group_max<32>(largest);
    const double of_arithmetic = n * min(eps, 0x1p-23) * largest * largest, share = sqrt(eps);
    for_each_row(
        [&](Word found, int i, int j, T x, T y) {
          const double skew = max(fabs(widened(real(x)) - widened(real(y))),
                                  fabs(widened(imag(x)) + widened(imag(y))));
          if (!is_finite<T>(magnitude(x))) found |= INFINITE;
          if (skew > max(share * roots[i] * roots[j], of_arithmetic)) found |= SKEWED;
          if (magnitude(x) && i != j) found |= j < i ? IN_LOWER : IN_UPPER;
          return found;
        },
        [&](int i, Word found) {
          const int all = any_of<LANES>(found);
          if (lane_index() % LANES == 0) findings[i] = all;
        });
  }

  template <int COUNT>
  static INLINE int any_of(int bits) {
    return group_reduce<COUNT>(bits, [](int x, int y) { return x | y; });
  }

  INLINE void judge(int* info) const {
    if (part > 0 || warp_index() > 0) return;
    int found = 0;
    for (int i = lane_index(); i < n; i += 32) found |= findings[i];
    found = any_of<32>(found);
    const bool skewed = (found & SKEWED) || !(found & IN_LOWER) != !(found & IN_UPPER);
    if (lane_index() == 0)
      info[matrix] = found & INFINITE ? NOT_FINITE : skewed ? NOT_HERMITIAN : SOLVED;
  }
};

// The steps are 0 to measure the rows, 1 to compare the entries, and 2 to set the status. If
// `parts` is 1, one launch takes all three. Otherwise a launch takes only the given `step`.
template <class T>
__global__ void __launch_bounds__(THREADS)
    check_hermitian(Strided<T> a, int n, int parts, int step, double eps, double* roots,
                    int* findings, const int* doubtful, int* info) {
  const int matrix = blockIdx.x / parts, part = blockIdx.x % parts;
  if (doubtful && !doubtful[matrix]) {
    if (threadIdx.x == 0) info[matrix] = SOLVED;
    return;
  }
  const Offset first = Offset(matrix) * n;
  const HermitianCheck<T> check = {a, matrix, n, part, parts, roots + first, findings + first};
  if (step == 0) check.measure();
  __syncthreads();
  if (step == 1 || parts == 1) check.compare(eps);
  __syncthreads();
  if (step == 2 || parts == 1) check.judge(info);
}
