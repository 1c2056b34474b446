// Cuts each matrix's own results out of those of a padded batch, and stores them at the addresses
// in the table of members.cuh. stedc/padding/batch.py is the twin.
#include "common/views.cuh"
#include "padding/members.cuh"
#include "scaling/orient.cuh"
#include "scaling/powers.cuh"

// A block takes a matrix that was padded with zeros, finds which eigenpairs are not the padding's,
// and stores their eigenvalues.
//
// No stage mixes rows that have no coupling. So each row of padding gives an eigenvalue of exactly
// 0, whose vector lies in the padding, and a matrix for which that is not so fails. Without
// vectors, it does not matter which zeros are dropped. The `count` pairs from index `first` on are
// kept, or all if `count` is 0. Their indices go to `columns`, and the matrix's final status to
// `info`.
template <class T>
__global__ void __launch_bounds__(shapes::Padding::THREADS)
    choose_pairs(const Member<T>* members, int padded, int lower, int first, int count,
                 const RealOf<T>* w, const T* v, const int* exponent, const int* solved, int* info,
                 int* columns) {
  using Real = RealOf<T>;
  const Offset matrix = blockIdx.x;
  const int n = members[matrix].order, spare = padded - n, kept = count ? count : n;
  const int status = solved[matrix];
  int* const may_be_padding = dynamic_shared<int>(padded);
  w += matrix * padded;
  Real* const values = members[matrix].values;

  for (int j = threadIdx.x; j < padded; j += blockDim.x) {
    const bool is_zero = magnitude(w[j]) == 0;
    Magnitude<T> in_padding = 0;
    if (v && is_zero)
#pragma unroll 8
      for (int i = n; i < padded; ++i)
        in_padding |= magnitude(v[(matrix * padded + row_in_turn(i, padded, lower)) * padded + j]);
    may_be_padding[j] = is_zero && (!v || in_padding);
  }
  __syncthreads();

  bool is_mixed = false, overflows = false;
  for (int j = threadIdx.x; j < padded; j += blockDim.x) {
    int before = 0, all = 0;
    for (int i = 0; i < padded; ++i) {
      before += i < j ? may_be_padding[i] : 0;
      all += may_be_padding[i];
    }
    is_mixed = v ? all != spare : all < spare;
    const int index = j - min(before, spare) - first;
    if ((may_be_padding[j] && before < spare) || index < 0 || index >= kept) continue;
    const Real value = exponent ? times_power_of_two(w[j], exponent[matrix]) : w[j];
    overflows |= !is_finite<T>(magnitude(value));
    values[index] = value;
    columns[matrix * padded + index] = j;
  }
  is_mixed = __syncthreads_or(is_mixed);
  overflows = __syncthreads_or(overflows);
  const int own = is_mixed ? NO_CONVERGENCE : overflows ? OVERFLOWED : SOLVED;
  if (threadIdx.x == 0) info[matrix] = status == SOLVED ? own : status;
  if (status == SOLVED && own == SOLVED) return;
  for (int j = threadIdx.x; j < kept; j += blockDim.x) values[j] = not_a_number<Real>();
}

// A warp fills one row of a result. With `columns` it copies those eigenvectors, and makes their
// first entries real and not negative. Without `columns` the result is a matrix function, whose
// columns are unsorted as its rows are. A matrix that has failed is filled with NaN. Every status
// is copied to `passed_on`, unless that is null.
template <class T>
__global__ void __launch_bounds__(shapes::Passes::THREADS)
    scatter_padded(const Member<T>* members, Offset total_rows, int padded, int count,
                   Strided<T> from, const int* places, const int* columns, const int* info,
                   int* passed_on) {
  const Offset row = Offset(blockIdx.x) * shapes::Passes::WARPS + warp_index();
  if (row >= total_rows) return;
  const Offset matrix = row / padded;
  const int i = row % padded, n = members[matrix].order, kept = count ? count : n;
  if (i >= n) return;
  places += matrix * padded;
  T* const __restrict__ to = members[matrix].entries + Offset(i) * kept;
  const bool has_failed = info[matrix] != SOLVED;
  if (passed_on && i == 0 && lane_index() == 0) passed_on[matrix] = info[matrix];
  for (int j = lane_index(); j < kept; j += 32) {
    if (has_failed) {
      to[j] = not_a_number<T>();
    } else if (columns) {
      const int column = columns[matrix * padded + j];
      const Orientation<T> oriented(from(matrix, places[0], column));
      to[j] = oriented(from(matrix, places[i], column), i == 0);
    } else {
      to[j] = from(matrix, places[i], places[j]);
    }
  }
}
