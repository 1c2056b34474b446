// Gathers matrices of several orders into one padded batch. stedc/padding/batch.py is the twin.
//
// The solver sorts a matrix's rows by size, but not if its first column ends in a zero, as padding
// makes it do. So each matrix is sorted here, as it would be if it were solved alone. The padding
// takes the rows that the reduction reaches last.
#include "padding/members.cuh"
#include "scaling/sort.cuh"

using namespace shapes::Padding;

struct TablePart {
  Word words[TABLE_WORDS];
};

// Copies `count` words of the table of members from the launch's arguments to the device. A CUDA
// graph saves a launch's arguments, whereas it would replay a memcpy from stale host memory.
template <int THREADS>
__global__ void write_table(Word* to, int count, TablePart part) {
  for (int i = threadIdx.x; i < count; i += THREADS) to[i] = part.words[i];
}

// A block sorts the rows of one matrix. rows[i] gets the matrix's row that padded row i holds, or
// -1 for padding, and `places` the inverse of that. `filler` gets the largest diagonal entry, for
// the padding's diagonal. `exponent` gets the k for which the matrix is to be divided by 2^k, which
// is 0 unless the matrix is near overflow. `filler` and `exponent` may be null.
template <class T>
__global__ void __launch_bounds__(THREADS)
    arrange_rows(const Member<T>* members, int padded, int lower, int* rows, int* places,
                 RealOf<T>* filler, int* exponent) {
  using Real = RealOf<T>;
  constexpr int TOP = Traits<T>::TOP_EXPONENT;
  const Member<T> a = members[blockIdx.x];
  const int n = a.order;
  Magnitude<T>* const keys = dynamic_shared<Magnitude<T>>(padded + THREADS / 32);
  Magnitude<T>* const scratch = keys + padded;
  rows += Offset(blockIdx.x) * padded;
  places += Offset(blockIdx.x) * padded;
  const auto entry = [&](int i, int j) {
    const T x = a(row_in_turn(max(i, j), n, lower), row_in_turn(min(i, j), n, lower));
    return i == j ? T(real(x)) : x;
  };

  Magnitude<T> largest = 0;
  for (int i = warp_index(); i < n; i += blockDim.x / 32)
#pragma unroll 4
    for (int j = lane_index(); j <= i; j += 32) largest = max(largest, magnitude(entry(i, j)));
  largest = WarpSet::whole_block().maximum(largest, scratch);
  const Scaling<T> scaled(largest, TOP);

  for (int i = threadIdx.x; i < n; i += blockDim.x)
    keys[i] = key_of_row<T, TOP>(i, n, [&](int j, int k) { return scaled(entry(j, k)); });
  __syncthreads();
  for (int i = threadIdx.x; i < padded; i += blockDim.x) {
    const int place = row_in_turn(i < n ? sorted_place<T>(i, n, keys) : i, padded, lower);
    rows[place] = i < n ? row_in_turn(i, n, lower) : -1;
    if (i < n) places[row_in_turn(i, n, lower)] = place;
  }

  const bool is_huge = exponent_of<T>(largest) > Traits<T>::BIAS - SHRINK_BITS;
  if (exponent && threadIdx.x == 0) exponent[blockIdx.x] = is_huge ? SHRINK_BITS : 0;
  if (filler && warp_index() == 0) {
    double most = widened(real(a(0, 0)));
    for (int i = lane_index(); i < n; i += 32) most = max(most, widened(real(a(i, i))));
    most = group_max<32>(most);
    if (lane_index() == 0) filler[blockIdx.x] = narrowed<Real>(most);
  }
}

// A warp fills one row of the padded batch. An entry that the sorting takes across the diagonal is
// replaced by the conjugate of its mirror image. The solver therefore reads, and checks, the same
// triangle of the caller's matrix as it would without the sorting.
template <class T>
__global__ void __launch_bounds__(shapes::Passes::THREADS)
    gather_padded(const Member<T>* members, Offset total_rows, int padded, const int* rows,
                  const RealOf<T>* filler, const int* exponent, T* __restrict__ to) {
  const Offset row = Offset(blockIdx.x) * shapes::Passes::WARPS + warp_index();
  if (row >= total_rows) return;
  const Offset matrix = row / padded;
  const Member<T> a = members[matrix];
  const int i = row % padded, from_row = rows[row], shrinks = exponent ? exponent[matrix] : 0;
#pragma unroll 4
  for (int j = lane_index(); j < padded; j += 32) {
    const int from_column = rows[matrix * padded + j];
    T x = T(0);
    if (from_row >= 0 && from_column >= 0)
      x = (from_row > from_column) == (i > j) ? a(from_row, from_column)
                                              : conj_no_ftz(a(from_column, from_row));
    else if (filler && i == j)
      x = T(filler[matrix]);
    to[row * padded + j] = shrinks ? times_power_of_two(x, -shrinks) : x;
  }
}
