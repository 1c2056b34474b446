// The small kernels around the two large products that apply a panel's reflectors to a matrix M
// from one side: (I - V T V^H)^H M = M - V W (LAPACK: larfb). See one_sided.py.
#include "common/scales.cuh"
#include "common/views.cuh"
#include "common/warps.cuh"

using shapes::Band::BANDWIDTH;
using namespace shapes::OneSided;

// A warp takes a row, and stores its norm and the power of two that takes the norm below 2^top.
template <class T>
__global__ void find_row_norms(Offset count, RowsBatch<T> x, int top, float* norms, float* scales) {
  const Offset item = own_item();
  if (item >= count) return;
  const T* const row = x[item / x.rows].from(item % x.rows, 0).data;
  double sum = 0;
#pragma unroll 16
  for (int j = lane_index(); j < x.columns; j += 32) sum += wide_square(row[j]);
  const float norm = sqrt(group_sum<32>(sum));
  if (lane_index() == 0) norms[item] = norm, scales[item] = scale_for(magnitude(norm), top);
}

// BANDWIDTH rows of STRIP columns in shared memory. To and from global memory, a thread takes EACH
// rows of one column, which coalesces. In a product, EACH lanes share out the terms of one row.
template <class T>
struct alignas(16) Strip {
  static constexpr int EACH = BANDWIDTH * STRIP / THREADS, TERMS = BANDWIDTH / EACH;
  static_assert(EACH * BANDWIDTH == THREADS);
  T entries[BANDWIDTH][STRIP + Vector<T>::LENGTH];

  static INLINE int row(int m) { return threadIdx.x / STRIP + m * (THREADS / STRIP); }
  static INLINE int column() { return threadIdx.x % STRIP; }
  static INLINE int term(int k) { return k * EACH + threadIdx.x % EACH; }

  // The thread's share of x^H, where x has BANDWIDTH rows. It is loaded long before its use.
  struct Factor {
    T terms[TERMS] = {};

    INLINE explicit Factor(Rows<T> x) {
#pragma unroll
      for (int k = 0; k < TERMS; ++k)
        if (threadIdx.x / EACH < x.columns) terms[k] = *x.from(term(k), threadIdx.x / EACH).data;
    }
  };

  INLINE void set_to_product(const Factor& x, const Strip& y) {
    T sums[STRIP] = {};
#pragma unroll
    for (int k = 0; k < TERMS; ++k)
#pragma unroll
      for (int j = 0; j < STRIP; ++j)
        sums[j] = fma(conj(x.terms[k]), y.entries[term(k)][j], sums[j]);
    group_sums<EACH, STRIP>(sums, [&](int j, T sum) { entries[threadIdx.x / EACH][j] = sum; });
    __syncthreads();
  }

  // `parts` holds `count` batches, one after another.
  INLINE void set_to_sum(RowsBatch<T> parts, int count, int batch, int matrix, int left) {
    constexpr int IN_FLIGHT = 64 / sizeof(T);
    const Rows<T> own = parts[matrix].from(row(0), left + column());
    const T* part = own.data;
    T sums[EACH] = {};
#pragma unroll 1
    for (int remaining = own.columns > 0 ? count : 0; remaining > 0; remaining -= IN_FLIGHT) {
      T found[EACH][IN_FLIGHT] = {};
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; ++i, part += batch * parts.matrix_stride)
#pragma unroll
        for (int m = 0; m < EACH; ++m)
          if (i < remaining) found[m][i] = part[m * (THREADS / STRIP) * own.stride];
#pragma unroll
      for (int m = 0; m < EACH; ++m) sums[m] = sums[m] + sum_of<IN_FLIGHT>(found[m]);
    }
#pragma unroll
    for (int m = 0; m < EACH; ++m) entries[row(m)][column()] = sums[m];
    __syncthreads();
  }

  INLINE void store(Rows<T> out) const {
#pragma unroll
    for (int m = 0; m < EACH; ++m)
      if (row(m) < out.rows && column() < out.columns)
        *out.from(row(m), column()).data = entries[row(m)][column()];
  }

  // The powers of two that take the first `count` columns below 2^top.
  INLINE void store_scales(float* scales, int count, int top) const {
    constexpr int LANES = THREADS / STRIP;
    const int own = threadIdx.x / LANES;
    unsigned largest = 0;
#pragma unroll
    for (int i = threadIdx.x % LANES; i < BANDWIDTH; i += LANES)
      largest = max(largest, magnitude(entries[i][own]));
    largest = group_max<LANES>(largest);
    if (threadIdx.x % LANES == 0 && own < count) scales[own] = scale_for(largest, top);
  }
};

// The scales of a split product, for W's columns from `first` on, which is a multiple of STRIP.
struct WeightScales {
  float* scales;
  Offset first, top;
};

// The first rows of M, or their conjugates, and where they go once they are reflected.
template <class T>
struct FirstRows {
  Strided<T> given;
  Offset conjugated;
  RowsBatch<T> v, reflected;  // both null, with no rows or columns, if they are not wanted
};

// W = T^H Y, where Y = V^H M is given as `count` partial sums. If `first` asks for them, it also
// forms the first rows of M - V W. A block takes STRIP columns.
template <class T>
__global__ void __launch_bounds__(THREADS)
    weigh_parts(RowsBatch<T> parts, int count, RowsBatch<T> t, RowsBatch<T> w, WeightScales wanted,
                FirstRows<T> first) {
  using Own = Strip<T>;
  auto& [y, weights] = static_shared<Own[2]>();
  const int columns = w.columns, strips = ceil_div(columns, STRIP);
  const int matrix = blockIdx.x / strips, left = blockIdx.x % strips * STRIP;
  const Rows<T> reflected = first.reflected[matrix].from(0, left);
  const auto is_wanted = [&](int m) {
    return Own::row(m) < reflected.rows && Own::column() < reflected.columns;
  };
  const typename Own::Factor of_t(t[matrix]), of_v(first.v[matrix]);
  T given[Own::EACH] = {};
#pragma unroll
  for (int m = 0; m < Own::EACH; ++m)
    if (is_wanted(m)) given[m] = first.given(matrix, Own::row(m), left + Own::column());

  y.set_to_sum(parts, count, gridDim.x / strips, matrix, left);
  weights.set_to_product(of_t, y);
  weights.store(w[matrix].from(0, left));
  if constexpr (sizeof(RealOf<T>) == 4)
    if (wanted.scales && left >= wanted.first)
      weights.store_scales(wanted.scales + matrix * (columns - wanted.first) + left - wanted.first,
                           columns - left, wanted.top);
  if (!first.reflected.data) return;

  y.set_to_product(of_v, weights);
#pragma unroll
  for (int m = 0; m < Own::EACH; ++m)
    if (is_wanted(m))
      *reflected.from(Own::row(m), Own::column()).data =
          (first.conjugated ? conj(given[m]) : given[m]) - y.entries[Own::row(m)][Own::column()];
}
