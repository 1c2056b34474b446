// Reduces small trailing matrices to tridiagonal form (LAPACK: hetd2). A block is one warp, and
// LANES lanes take a matrix of at most WIDTH rows.
//
// A lane holds whole rows in registers, so its entries of y = A x need no sum over lanes. The
// scalar work of a step takes the same instructions for all the matrices of the warp.
#include "common/collectives.cuh"
#include "tridiag/householder.cuh"

template <class T, int WIDTH, int LANES>
struct MatrixInLanes {
  using Real = RealOf<T>;
  static constexpr int ROWS = WIDTH / LANES, RUN = 8;  // finished columns are skipped by runs
  static_assert(WIDTH % LANES == 0 && LANES % RUN == 0);

  // Both go by the tile's columns. The gap keeps the warp's matrices in different banks.
  struct alignas(16) Shared {
    T x[WIDTH];
    Update<T> updates[WIDTH];
    Vector<T> gap;
  };

  Shared& shared;
  const ReductionWork<T> matrix;
  const int size;
  const bool exists;  // the batch may end inside the warp
  T owned[ROWS];      // of the column under reduction, or of d above it
  T a[ROWS][WIDTH];   // from the head's column on. It moves left with each step.

  static INLINE int row(int r) { return r * LANES + threadIdx.x % LANES; }

  // By columns, which are the conjugates of rows, so that neighbouring lanes read neighbours.
  INLINE void load() {
    const T* from = matrix.a + row(0);
#pragma unroll
    for (int j = 0; j <= WIDTH; ++j, from += matrix.n)
#pragma unroll
      for (int r = 0; r < ROWS; ++r)
        (j ? a[r][j - 1] : owned[r]) =
            j < WIDTH && j < size && row(r) < size ? conj(from[r * LANES]) : T(0);
  }

  // The head is in the lanes' rows FIRST. The rows before those are finished.
  template <int FIRST>
  INLINE void reduce_column(int k) {
    constexpr int LIVE = WIDTH - FIRST * LANES;
    const int head = k + 1, columns = size - head;
    const auto wrapped = [](int j) { return j < 0 ? j + LIVE : j; };
    const auto of_head = [&](T x) {
      return from_lane(x, lane_index() / LANES * LANES + head % LANES);
    };
    T x[ROWS];
    Products<T> products[ROWS];
    Real xx = 0, xy = 0;
#pragma unroll
    for (int r = FIRST; r < ROWS; ++r) {
      x[r] = r > FIRST || row(r) > head ? owned[r] : T(0);
      shared.x[r > FIRST ? row(r) - head : wrapped(row(r) - head)] = x[r];
      xx += inner(x[r], x[r]), products[r] = {0, a[r][0]};
    }
    __syncwarp();
    const Reflector<T> reflector(of_head(owned[FIRST]), group_sum<LANES>(xx));
#pragma unroll
    for (int j = 1; j < LIVE; ++j) {
      if (j % RUN == 0 && j >= LIVE - LANES && j >= columns) break;
#pragma unroll
      for (int r = FIRST; r < ROWS; ++r) products[r].y = fma(a[r][j], shared.x[j], products[r].y);
    }
#pragma unroll
    for (int r = FIRST; r < ROWS; ++r) xy += inner(x[r], products[r].y);
    const Step<T> step(reflector, {of_head(products[FIRST].y), of_head(products[FIRST].c)},
                       group_sum<LANES>(xy));

    Update<T> updates[ROWS] = {};
#pragma unroll
    for (int r = FIRST; r < ROWS; ++r) {
      const int depth = r > FIRST ? 1 : row(r) - head;
      updates[r] = step.update(depth, x[r], products[r]);
      if (depth >= 0) owned[r] = step.next_column(updates[r], products[r]);
      shared.updates[r > FIRST ? row(r) - head - 1 : wrapped(depth - 1)] = updates[r];
    }
    __syncwarp();
    T* const stored = &matrix(k, row(0));
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
      if (exists && row(r) < size) stored[r * LANES] = conj(updates[r].v);
    if (exists && row(0) == 0) matrix.e[k] = reflector.beta, matrix.tau[k] = reflector.tau;
#pragma unroll
    for (int j = 0; j + 1 < LIVE; ++j) {
      if (j % RUN == 0 && j >= LIVE - LANES && j + 1 >= columns) break;
      const Update<T> of_column = shared.updates[j];
#pragma unroll
      for (int r = FIRST; r < ROWS; ++r) a[r][j] = updates[r].applied(a[r][j + 1], of_column);
    }
  }

  template <int FIRST = 0>
  INLINE void reduce_from(int k) {
#pragma unroll 1
    for (; k < min(size, (FIRST + 1) * LANES) - 1; ++k) reduce_column<FIRST>(k);
    if constexpr (FIRST + 1 < ROWS) reduce_from<FIRST + 1>(k);
  }
};

// Reduces the columns from `start` to the end. SHARING blocks must fit a multiprocessor.
template <class T, int WIDTH, int LANES, int SHARING>
__global__ void __launch_bounds__(32, SHARING)
    reduce_in_lanes(ReductionWork<T> batch, int start, int matrices) {
  using Own = MatrixInLanes<T, WIDTH, LANES>;
  constexpr int GROUPS = 32 / LANES;
  const int first = blockIdx.x * GROUPS, group = threadIdx.x / LANES, size = batch.n - start;
  Own own = {static_shared<typename Own::Shared[GROUPS]>()[group],
             batch.trailing(min(first + group, matrices - 1), start), size,
             first + group < matrices};
  own.load();
  own.reduce_from(0);
#pragma unroll
  for (int r = 0; r < Own::ROWS; ++r)
    if (own.exists && own.row(r) < size) own.matrix.d[own.row(r)] = real(own.owned[r]);
  for (int i = first; i < min(first + GROUPS, matrices); ++i)
    batch.trailing(i, start).clear_before(start, size - 1, 0, 1);
}
