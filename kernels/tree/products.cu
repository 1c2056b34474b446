// A merge's eigenvectors diag(V_left, V_right) U, where U holds those of its rank-one update
// (LAPACK: laed3). U is never stored, and its rows and columns that have deflated are skipped. A
// *term* is a column of V_left or V_right with its row of U.
//
//   list_survivors   lists, for each merge, the terms and the columns of U that have not deflated
//   join_halves      makes one list of both halves' terms, for a left operand with full rows
//   multiply_roots   forms the secular roots' columns on the tensor cores, and U as it goes
//   place_deflated   copies the deflated columns, or rotates them
//
// The last two store only the rows and columns that the result has room for. The tree's last merge
// thus drops its padding without a further copy.
#include "tree/search.cuh"
#include "tree/terms.cuh"

// A block takes a merge. `scratch` has 2 * size entries for each merge. `ends`, unless null, holds
// the merged vectors' first and last rows, and each vector then gets a first entry that is not
// negative.
template <class Real>
__global__ void __launch_bounds__(LIST_THREADS)
    list_survivors(int size, Merge<Real> merges, const Real* ends, int* scratch,
                   Survivors<Real> out) {
  const Offset index = blockIdx.x;
  scratch += 2 * index * size;
  SurvivorList<Real>{merges.at(index, size),
                     out.at(index, size),
                     ends ? ends + 2 * index * size : ends,
                     scratch,
                     scratch + size,
                     static_shared<int[32]>(),
                     size}
      .list();
}

// A block takes a merge. Each half lists its terms in 16-byte vectors, and the block interleaves
// the two lists in the order of each vector's least pole.
template <class Real>
__global__ void __launch_bounds__(LIST_THREADS) join_halves(Level<Real> level, Level<Real> joined) {
  constexpr int LENGTH = Vector<Real>::LENGTH;
  const TermList<Real> first = level.terms(2 * blockIdx.x), out = joined.terms(blockIdx.x);
  const int middle = first.count[0] / LENGTH, end = middle + first.count[1] / LENGTH;
  const auto start_of = [&](int vector) {
    return vector < middle ? vector * LENGTH
                           : term_capacity(level.size) + (vector - middle) * LENGTH;
  };
  const auto least_pole = [&](int vector) {
    Real least = AWAY_FROM_ALL_ROOTS;
#pragma unroll
    for (int k = 0; k < LENGTH; ++k) least = min(least, first.poles[start_of(vector) + k]);
    return least;
  };
  for (int vector = threadIdx.x; vector < end; vector += LIST_THREADS) {
    const int i = start_of(vector), shift = vector < middle ? 0 : level.size / 2;
    out.set(LENGTH * interleaved(vector, least_pole, 0, middle, end),
            first.columns[i / LENGTH] + shift, first.poles + i, first.shares + i);
  }
  if (warp_index() == 0) out.close(end * LENGTH, level.size);
  if (threadIdx.x >= 2 && threadIdx.x < COUNTS) out.count[threadIdx.x] = first.count[threadIdx.x];
}

// The entries of U for the listed terms and a unit of the listed columns.
template <class Real>
struct RootVectors {
  using CopyBuffer = Vector<Real>[2][STEP_VECTORS];  // poles and shares

  const Vector<Real>* from;  // this lane's in the first step
  CopyBuffer& buffer;
  const RootColumn<Real>* columns;  // in shared memory, 8 apart for a lane

  INLINE void fetch(int step) const {
    if (lane_index() < 2 * STEP_VECTORS)
      start_copy(buffer[0] + lane_index(), from + step * STEP_VECTORS);
  }

  struct Share {
    Vector<Real> poles[2], shares[2];
    RootColumn<Real> columns[4];
  };
  INLINE Share take() const {
    const int t = threadIdx.x % 4;
    return {{buffer[0][t], buffer[0][4 + t]},
            {buffer[1][t], buffer[1][4 + t]},
            {columns[0], columns[8], columns[16], columns[24]}};
  }

  INLINE Vector<Real> terms(const Share& share, int second, int j) const {
    const RootColumn<Real> column = share.columns[j];
    Vector<Real> u;
#pragma unroll
    for (int k = 0; k < Vector<Real>::LENGTH; ++k) {
      const Real distance = column.root.distance_to(share.poles[second].entries[k]);
      u.entries[k] = column.factor * (share.shares[second].entries[k] * reciprocal(distance));
    }
    return u;
  }
};

// A block forms one tile of one of the products from index `first` on. The grid is sized for no
// deflation, and a block whose tile lies beyond the listed columns returns at once. With FAST, each
// tile of columns has its own shorter list of terms, from multipole.cu.
template <class Real, int UNITS, int SHARING, bool FAST = false>
__global__ void __launch_bounds__(PRODUCT_THREADS, SHARING)
    multiply_roots(Level<Real> level, int first, int rows, Blocks<Real> operands,
                   Blocks<Real> results, TermList<Real> tiles, int capacity,
                   RowsBatch<Real> moments) {
  using Product = TileProduct<Real, UNITS>;
  constexpr int LENGTH = Product::LENGTH, COLUMNS = Product::COLUMNS;
  struct Shared {
    typename Product::CopyBuffers left;
    typename Product::Staging staging;
    typename RootVectors<Real>::CopyBuffer right[PRODUCT_WARPS];
    RootColumn<Real> roots[COLUMNS];
    int columns[COLUMNS / LENGTH];
    Rows<Real> out;
  };
  static_assert(sizeof(Shared) <= ROOTS_BYTES);
  auto& shared = *dynamic_shared<Shared>();
  const int across = ceil_div(level.size, COLUMNS), down = ceil_div(rows, Product::ROWS);
  const int left = blockIdx.x % across * COLUMNS, top = blockIdx.x / across % down * Product::ROWS;
  const int index = first + blockIdx.x / (across * down);
  const Survivors<Real> lists = level.merge(index);
  const TermList<Real> listed =
      FAST ? tiles.at(Offset(index) * across + left / COLUMNS, capacity) : level.terms(index);
  const int steps = Product::steps(*listed.count);
  if (left >= lists.counts[2]) return;
  if (const int i = threadIdx.x; i < COLUMNS)
    shared.roots[i] = lists.roots[left + i / UNIT * UNIT + spread<Real>(i % 8, i % UNIT / 8)];
  if (threadIdx.x < COLUMNS / LENGTH)
    shared.columns[threadIdx.x] = lists.columns[left / LENGTH + threadIdx.x];
  if (threadIdx.x == PRODUCT_THREADS - 1) shared.out = results[index].from(top, 0);
  const int vector = threadIdx.x % STEP_VECTORS;
  const ListedTerms<Real, FAST> terms = {
      Product::template left<false>(operands[index], top, shared.left), listed.columns + vector,
      steps, moments[index - first].from(top + Product::warp_row(), 0)};
  const Real* from = lane_index() < STEP_VECTORS ? listed.poles : listed.shares;
  const RootVectors<Real> u = {reinterpret_cast<const Vector<Real>*>(from) + vector,
                               shared.right[warp_index()],
                               shared.roots + Product::warp_column() + own_vector()};
  __syncthreads();
  Product product;
  product.template add<false>(terms, u, steps, shared.staging);

  constexpr Real INVERSE = 1 / (Fragments<Real>::UNIT_SCALE * Fragments<Real>::UNIT_SCALE);
  const Rows<Real> out = shared.out;
  const bool aligned = out.is_aligned();
#pragma unroll
  for (int i = 0; i < Product::OWN_ROWS; ++i) {
    const int columns = Product::row(i) < out.rows ? out.columns : 0;
    Real* to = out.from(Product::row(i), 0).data;
#pragma unroll
    for (int run = 0; run < Product::RUNS; ++run) {
      Vector<Real> sums;
#pragma unroll
      for (int k = 0; k < LENGTH; ++k) sums.entries[k] = INVERSE * product.entry(i, run, k);
      const int column = shared.columns[Product::column(run) / LENGTH];
      if (aligned && column < columns) *reinterpret_cast<Vector<Real>*>(to + column) = sums;
#pragma unroll
      for (int k = 0; k < LENGTH; ++k)
        if (!aligned && column + k < columns) to[column + k] = sums.entries[k];
    }
  }
}

// A warp takes PLACE_ROWS rows of one of the `products`, and forms their deflated columns, a lane
// to each ChainLink. A chain of Givens rotations is a running sum, which the warp forms by a scan.
template <class Real>
__global__ void __launch_bounds__(32 * PLACE_WARPS)
    place_deflated(Level<Real> level, int products, int rows, Blocks<Real> operands,
                   Blocks<Real> results) {
  const unsigned item = blockIdx.x * PLACE_WARPS + warp_index(), down = ceil_div(rows, PLACE_ROWS);
  const int index = item / down, top = item % down * PLACE_ROWS;
  if (index >= products) return;
  const Survivors<Real> lists = level.merge(index);
  const Rows<Real> v = operands[index].from(top, 0), out = results[index].from(top, 0);
  const int first_source = level.side(index) * level.size / 2, count = lists.counts[3];
  Real carries[PLACE_ROWS] = {};
  for (int first = 0; first < count; first += 32) {
    const int i = first + lane_index();
    const ChainLink<Real> link = i < count ? lists.links[i] : ChainLink<Real>{};
    const ChainPlace place = i < count ? lists.places[i] : ChainPlace{-1, LONE_SURVIVOR};
    const unsigned source = place.source - first_source;
    Real own[PLACE_ROWS], before[PLACE_ROWS] = {};
#pragma unroll
    for (int r = 0; r < PLACE_ROWS; ++r)
      own[r] = source < unsigned(v.columns) && r < v.rows ? v.data[r * v.stride + source] : 0;
    if (__any_sync(ALL_LANES, link.z != 0)) {
#pragma unroll
      for (int r = 0; r < PLACE_ROWS; ++r) {
        const Real sum = segmented_scan(link.z * own[r], place.column == CHAIN_HEAD, carries[r],
                                        [](Real a, Real b) { return a + b; });
        const Real last = from_lane(sum, max(lane_index() - 1, 0));
        before[r] = lane_index() > 0 ? last : carries[r];
        carries[r] = from_lane(sum, 31);
      }
    }
#pragma unroll
    for (int r = 0; r < PLACE_ROWS; ++r)
      if (place.column >= 0 && place.column < out.columns && r < out.rows)
        out.data[r * out.stride + place.column] =
            fma(link.factor, before[r], link.diagonal * own[r]);
  }
}
