// Two small steps towards a panel's update A -= V W^H + W V^H, in the reduction to band form.
//
// W^H is the product M R, where R holds rows that are at hand: the updates not yet applied, V^H A
// and V^H. `update_weights` finds the small matrix M, and tridiag/two_stage/weights.py is its twin.
#include "common/collectives.cuh"
#include "common/operands.cuh"
#include "scaling/powers.cuh"
#include "tridiag/two_stage/band.cuh"

using namespace shapes::Weights;
constexpr int WARPS = THREADS / 32;

template <class T>
using Columns = T[COLUMNS];

// y = -(Y V) T / 2, for the columns of T from `first` on. `products` has rows of `width` entries.
template <class T>
INLINE void weigh_reflectors(const T* products, const T* t, int width, int first,
                             Columns<T>* factors, Columns<T>* y) {
  constexpr int OWN = BANDWIDTH / WARPS;
  const int held = width - 2 * BANDWIDTH, i = threadIdx.x / COLUMNS, c = threadIdx.x % COLUMNS;
  factors[held + i][c] = t[i * BANDWIDTH + first + c];
  __syncthreads();
  for (int k = threadIdx.x; k < held; k += THREADS) {
    Columns<T> sums = {};
#pragma unroll 32
    for (int l = 0; l < BANDWIDTH; ++l) {
      const T entry = -conj(products[l * width + (k ^ BANDWIDTH)]);
#pragma unroll
      for (int j = 0; j < COLUMNS; ++j) sums[j] = fma(entry, factors[held + l][j], sums[j]);
    }
#pragma unroll
    for (int j = 0; j < COLUMNS; ++j) factors[k][j] = sums[j];
  }
  __syncthreads();
  T sums[OWN * COLUMNS] = {};
#pragma unroll 2
  for (int k = lane_index(); k < held + BANDWIDTH; k += 32)
#pragma unroll
    for (int m = 0; m < OWN; ++m) {
      const T entry = products[(warp_index() * OWN + m) * width + k];
#pragma unroll
      for (int j = 0; j < COLUMNS; ++j)
        sums[m * COLUMNS + j] = fma(entry, factors[k][j], sums[m * COLUMNS + j]);
    }
  group_sums<32, OWN * COLUMNS>(sums, [&](int m, T sum) {
    y[warp_index() * OWN + m / COLUMNS][m % COLUMNS] = RealOf<T>(-0.5) * sum;
  });
}

// A block takes COLUMNS columns of M, each a product of small matrices with a vector. The last
// columns need the most products, so the first blocks take those.
template <class T>
__global__ void __launch_bounds__(THREADS)
    update_weights(const T* products, const T* t, int batch, int width, T* weights) {
  Columns<T>* const y = dynamic_shared<Columns<T>>(width);
  const Offset matrix = blockIdx.x % batch;
  const int first = width - (blockIdx.x / batch + 1) * COLUMNS, held = width - 2 * BANDWIDTH;
  const int i = threadIdx.x / COLUMNS, c = threadIdx.x % COLUMNS, column = first + c;
  products += matrix * BANDWIDTH * width, t += matrix * BANDWIDTH * BANDWIDTH;
  if (first >= held + BANDWIDTH)
    weigh_reflectors(products, t, width, first - held - BANDWIDTH, y + BANDWIDTH, y);
  else
    y[i][c] = first < held ? -products[i * width + (column ^ BANDWIDTH)] : T(column - held == i);
  T column_of_t[BANDWIDTH / COLUMNS], sums[COLUMNS] = {};
#pragma unroll
  for (int l = 0; l < BANDWIDTH / COLUMNS; ++l)
    column_of_t[l] = t[(l * COLUMNS + c) * BANDWIDTH + i];
  __syncthreads();
#pragma unroll
  for (int l = 0; l < BANDWIDTH / COLUMNS; ++l)
#pragma unroll
    for (int j = 0; j < COLUMNS; ++j)
      sums[j] = fma(conj(column_of_t[l]), y[l * COLUMNS + c][j], sums[j]);
  group_sums<COLUMNS, COLUMNS>(
      sums, [&](int j, T sum) { weights[(matrix * BANDWIDTH + i) * width + first + j] = sum; });
}

// A block scales one row of V^H and the same row of W^H by opposite powers of two, so that both
// have the same size, and stores each twice. `balance` in tridiag/two_stage/updates.py is the twin,
// and says why.
template <class T>
__global__ void __launch_bounds__(1024)
    balance_update(RowsBatch<T> v, RowsBatch<T> w, RowsBatch<T> v_again, RowsBatch<T> w_again) {
  const int matrix = blockIdx.x / w.rows, row = blockIdx.x % w.rows;
  const auto own = [&](RowsBatch<T> x) { return x[matrix].from(row, 0).data; };
  T *const own_v = own(v), *const own_w = own(w);
  Magnitude<T> largest = 0;
#pragma unroll 4
  for (int j = threadIdx.x; j < w.columns; j += blockDim.x)
    largest = max(largest, magnitude(own_w[j]));
  largest = WarpSet::whole_block().maximum(largest, static_shared<Magnitude<T>[32]>());
  const int half = exponent_of<T>(largest) >> 1;
  const RealOf<T> up = largest ? power_of_two<RealOf<T>>(half) : 0;
  const RealOf<T> down = power_of_two<RealOf<T>>(-half);
#pragma unroll 4
  for (int j = threadIdx.x; j < w.columns; j += blockDim.x) {
    const T balanced_v = up * own_v[j], balanced_w = down * own_w[j];
    own_v[j] = own(v_again)[j] = balanced_v;
    own_w[j] = own(w_again)[j] = balanced_w;
  }
}
