// The passes between the matrix products that form f(A) = V f(w) V^H and its gradient, for large
// matrices. stedc/calculus/matrix_function.py is the twin.
#include "calculus/rayleigh.cuh"
#include "common/scales.cuh"
#include "scaling/mirror.cuh"

// The sums of rayleigh.cu, in `count` parts for each eigenvalue.
template <class T>
struct RayleighParts {
  const RayleighSums<RealOf<T>>* parts;
  Offset count;

  INLINE double highest(const Entries<T>& given, Strided<RealOf<T>> w, Offset matrix, int n,
                        int j) const {
    RayleighSums<double> sums = {};
#pragma unroll 8
    for (int part = 0; part < count; ++part) sums.add(parts[(matrix * count + part) * n + j]);
    const double scaled = sums.quotient + given.reach(sums.by_rows, sums.by_diagonal);
    return times_power_of_two(scaled, rayleigh_scaling<T>(w, matrix, n).exponent) + given.tiny;
  }
};

// A block applies f to the n eigenvalues of one matrix, stores the results in `values`, and sets
// the matrix's status.
template <class T>
__global__ void __launch_bounds__(THREADS)
    map_spectrum(Strided<RealOf<T>> w, int n, Entries<T> given, RayleighParts<T> rayleigh,
                 Strided<int> info, MatrixFunction function, RealOf<T>* values, Composed<T> out) {
  const Offset matrix = blockIdx.x;
  int from_failure = 0;  // the eigenvalues from the first that fails to the last of all
  for (int j = threadIdx.x; j < n; j += blockDim.x) {
    const double x = widened(w(matrix, 0, j));
    const bool weighs = out.highest && is_negative(x, function.shift);
    const double highest =
        weighs ? rayleigh.highest(given, w, matrix, n, j) : not_a_number<double>();
    const double value = Mapped(function, j, x, highest).value(function);
    if (out.highest) out.highest[matrix * n + j] = highest;
    if (is_nan(value)) from_failure = max(from_failure, n - j);
    store_rounded(values[matrix * n + j], value);
  }
  from_failure = WarpSet::whole_block().maximum(from_failure, static_shared<int[WARPS]>());
  if (threadIdx.x == 0) out.note(matrix, info(matrix, 0, 0), w, n - from_failure, n);
}

// Where a pass leaves the scales of its result's rows, for the product from float16 halves that
// follows: see `Scales` in common/split.cuh. `values` is null if another product follows.
template <class T>
struct RowScales {
  float* values;
  Offset top;

  // The lanes of a warp each bring the largest of their own entries.
  INLINE void set(Offset index, Magnitude<T> largest) const {
    if constexpr (sizeof(largest) == 4) {
      largest = group_max<32>(largest);
      if (lane_index() == 0) values[index] = scale_for_part(largest, top);
    }
  }
};

// out = V diag(values), for the `rows` rows of each V that v holds. A warp takes a row.
template <class T>
__global__ void __launch_bounds__(THREADS)
    weigh_columns(Strided<T> v, const RealOf<T>* values, Offset total_rows, int rows, int columns,
                  T* out, RowScales<T> scales) {
  constexpr int IN_FLIGHT = 4;
  const Offset row = Offset(blockIdx.x) * WARPS + warp_index(), matrix = row / rows;
  if (row >= total_rows) return;
  Magnitude<T> largest = 0;
  for (int first = lane_index(); first < columns; first += 32 * IN_FLIGHT) {
    T weighed[IN_FLIGHT];
#pragma unroll
    for (int m = 0; m < IN_FLIGHT; ++m) {
      const int j = min(first + 32 * m, columns - 1);
      const RealOf<T> value = values[matrix * columns + j];
      weighed[m] = each_part(v(matrix, row % rows, j),
                             [=](RealOf<T> x) { return multiply_no_ftz(x, value); });
      largest = max(largest, magnitude(weighed[m]));
    }
#pragma unroll
    for (int m = 0; m < IN_FLIGHT; ++m)
      if (first + 32 * m < columns) out[row * columns + first + 32 * m] = weighed[m];
  }
  if (scales.values) scales.set(row, largest);
}

// Both of the remaining kernels work in place. A block takes a tile and its mirror image.
template <class T>
INLINE Triangle<T> lower_triangle(const T* x, int n) {
  return {{x, Offset(n) * n, n, 1}, true, false};
}

// Makes x exactly Hermitian from its lower triangle.
template <class T>
__global__ void __launch_bounds__(THREADS) mirror_lower(T* x, int n) {
  MirroredTile<T> own(lower_triangle(x, n), n);
  own.load();
  own.store(x, [](T entry, int, int) { return entry; });
}

// An eigenvalue, with what spares most of its pairs a logarithm or a power of their own.
template <class Real>
struct Evaluated {
  // Values that differ by this share of their size leave their quotient all of Real's digits.
  static constexpr double APART = sizeof(Real) == 4 ? 0x1p-24 : 0.5;
  static constexpr double LEAST_RISE = 0x1p-1000;  // smaller values may have underflowed

  Mapped mapped;
  double value;

  INLINE double difference(const Evaluated& other, double slope,
                           const MatrixFunction& function) const {
    const double rise = value - other.value, gap = mapped.shifted - other.mapped.shifted;
    if (rise == 0 && gap == 0) return slope;
    const bool apart = fabs(rise) > APART * max(fabs(value), fabs(other.value)) + LEAST_RISE;
    if (apart && !mapped.is_cut_from(other.mapped, function)) return rise / gap;
    return mapped.difference(other.mapped, function);
  }
};

// Replaces x by its Hermitian part, with each entry (i, j) multiplied by the divided difference of
// f at w[i] and w[j]. Each column of tiles stores one part of the rows' `scales`.
template <class T>
__global__ void __launch_bounds__(THREADS)
    weigh_by_differences(T* x, int n, Strided<RealOf<T>> w, Strided<double> highest,
                         MatrixFunction function, RowScales<T> scales) {
  struct Shared {
    typename MirroredTile<T>::Tile lower, upper;
    Evaluated<RealOf<T>> of_rows[TILE], of_columns[TILE];
    double slopes[TILE];  // of the rows
  };
  Shared& shared = static_shared<Shared>();
  MirroredTile<T> own(lower_triangle(x, n), n, shared.lower);
  const int lane = lane_index(), warp = warp_index();
  own.load();
#pragma unroll
  for (int step = 0; step < TILE; step += WARPS) {
    const int i = own.left + step + warp, j = own.top + lane;
    if (i < n && j < n) shared.upper[step + warp][lane] = own.a.stored(own.matrix, i, j);
  }
  if (warp < 3) {
    const int index = min((warp == 0 ? own.left : own.top) + lane, n - 1);
    const Mapped mapped = Mapped::of(function, w, highest, own.matrix, index);
    if (warp == 2) {
      shared.slopes[lane] = mapped.difference(mapped, function);
    } else {
      auto& evaluated = warp == 0 ? shared.of_columns[lane] : shared.of_rows[lane];
      evaluated.mapped = mapped, evaluated.value = mapped.value(function);
    }
  }
  __syncthreads();
#pragma unroll 1
  for (int i = warp; i < TILE; i += WARPS) {
    const int row = own.top + i, column = own.left + lane;
    if (!own.is_read(row, column)) continue;
    const double d =
        shared.of_rows[i].difference(shared.of_columns[lane], shared.slopes[i], function);
    const T other = own.a.entry(conj_no_ftz(shared.upper[lane][i]), row, column);
    store_rounded(shared.lower[i][lane],
                  d * (0.5 * widened(shared.lower[i][lane]) + 0.5 * widened(other)));
  }
  own.store(x, [](T entry, int, int) { return entry; });
  if (!scales.values) return;
  const Offset first = own.matrix * ceil_div(n, TILE) * n;
  const bool is_diagonal = own.top == own.left;
#pragma unroll
  for (int step = 0, i = warp; step < TILE / WARPS; ++step, i += WARPS) {
    const auto of_row = magnitude(shared.lower[i][lane]);
    const auto of_column = magnitude(shared.lower[lane][i]);
    if (own.top + i < n && !is_diagonal)
      scales.set(first + Offset(own.left / TILE) * n + own.top + i, of_row);
    if (own.left + i < n)
      scales.set(first + Offset(own.top / TILE) * n + own.left + i,
                 is_diagonal ? max(of_row, of_column) : of_column);
  }
}
