// diag(V_left, V_right) U without forming U, and without the rows and columns that have deflated.
//
//   list_survivors   finds, for each merge, the terms and the columns that are left
//   multiply_roots   forms the roots' columns on the tensor cores, and U's entries as it goes
//   place_deflated   copies the other columns, or rotates them
//
// Both store only the first `kept` rows and columns, which spares the root a copy without padding.
#include "tree/survivors.cuh"

// A block takes a merge. `scratch` has 2 size entries for each, and `ends` may be null.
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

// The listed columns of a half's eigenvectors. The list is read a step ahead.
template <class Real>
struct ListedTerms : Operand<Real, 4, true, false, UnitScale<Real>> {
  const int* list;  // from this lane's on
  int steps, next = steps > 0 ? *list : 0;

  INLINE void fetch(int step) {
    this->copy_vectors(this->x.from(0, next));
    if (step + 1 < steps) next = list[(step + 1) * STEP_VECTORS];
  }
};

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

// A block forms one tile of one half's rows. Most tiles of a merge that has deflated leave at once.
template <class Real, int UNITS, int SHARING>
__global__ void __launch_bounds__(PRODUCT_THREADS, SHARING)
    multiply_roots(int size, int kept, Survivors<Real> all, Real* halves, Real* out) {
  using Product = TileProduct<Real, UNITS>;
  constexpr int LENGTH = Product::LENGTH, COLUMNS = Product::COLUMNS;
  struct Shared {
    typename Product::CopyBuffers left;
    typename Product::Staging staging;
    typename RootVectors<Real>::CopyBuffer right[PRODUCT_WARPS];
    RootColumn<Real> roots[COLUMNS];
    int columns[COLUMNS / LENGTH];
  };
  static_assert(sizeof(Shared) <= ROOTS_BYTES);
  auto& shared = *dynamic_shared<Shared>();
  const int half = size / 2, across = ceil_div(size, COLUMNS), down = ceil_div(half, Product::ROWS);
  const int left = blockIdx.x % across * COLUMNS, top = blockIdx.x / across % down * Product::ROWS;
  const Offset index = blockIdx.x / (across * down);
  const Survivors<Real> lists = all.at(index / 2, size);
  const int first = index % 2 * term_capacity(size),
            steps = Product::steps(lists.counts[index % 2]);
  if (left >= lists.counts[2]) return;
  if (const int i = threadIdx.x; i < COLUMNS)
    shared.roots[i] = lists.roots[left + i / UNIT * UNIT + spread<Real>(i % 8, i % UNIT / 8)];
  if (threadIdx.x < COLUMNS / LENGTH)
    shared.columns[threadIdx.x] = lists.columns[left / LENGTH + threadIdx.x];
  const int vector = threadIdx.x % STEP_VECTORS;
  const Rows<Real> v = {halves + index * half * half, half, half, half};
  const ListedTerms<Real> terms = {Product::template left<false>(v, top, shared.left),
                                   lists.terms + first / LENGTH + vector, steps};
  const Real* from = (lane_index() < STEP_VECTORS ? lists.poles : lists.shares) + first;
  const RootVectors<Real> u = {reinterpret_cast<const Vector<Real>*>(from) + vector,
                               shared.right[warp_index()],
                               shared.roots + Product::warp_column() + own_vector()};
  __syncthreads();
  Product product;
  product.template add<false>(terms, u, steps, shared.staging);

  constexpr Real INVERSE = 1 / (Fragments<Real>::UNIT_SCALE * Fragments<Real>::UNIT_SCALE);
#pragma unroll
  for (int i = 0; i < Product::OWN_ROWS; ++i) {
    const int in_half = top + Product::row(i), row = index % 2 * half + in_half;
    const int columns = in_half < half && row < kept ? kept : 0;
    Real* to = out + (index / 2 * kept + row) * kept;
#pragma unroll
    for (int run = 0; run < Product::RUNS; ++run) {
      Vector<Real> sums;
#pragma unroll
      for (int k = 0; k < LENGTH; ++k) sums.entries[k] = INVERSE * product.entry(i, run, k);
      const int column = shared.columns[Product::column(run) / LENGTH];
      if (kept % LENGTH == 0 && column < columns)
        *reinterpret_cast<Vector<Real>*>(to + column) = sums;
#pragma unroll
      for (int k = 0; k < LENGTH; ++k)
        if (kept % LENGTH != 0 && column + k < columns) to[column + k] = sums.entries[k];
    }
  }
}

// A warp takes PLACE_ROWS rows of the merged vectors, and walks the links 32 at a time.
template <class Real>
__global__ void __launch_bounds__(32 * PLACE_WARPS)
    place_deflated(int size, int kept, Offset rows, Survivors<Real> all, const Real* halves,
                   Real* out) {
  const Offset top = (Offset(blockIdx.x) * PLACE_WARPS + warp_index()) * PLACE_ROWS;
  if (top >= rows) return;
  const Survivors<Real> lists = all.at(top / size, size);
  const int half = size / 2, first_source = top / half % 2 * half, count = lists.counts[3];
  const int row = top % size;
  out += (top / size * kept + row) * kept;
  Real carries[PLACE_ROWS] = {};
  for (int first = 0; first < count; first += 32) {
    const int i = first + lane_index();
    const ChainLink<Real> link = i < count ? lists.links[i] : ChainLink<Real>{};
    const ChainPlace place = i < count ? lists.places[i] : ChainPlace{-1, LONE_SURVIVOR};
    const unsigned source = place.source - first_source;
    Real own[PLACE_ROWS], before[PLACE_ROWS] = {};
#pragma unroll
    for (int r = 0; r < PLACE_ROWS; ++r)
      own[r] = source < half ? halves[(top + r) * half + source] : 0;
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
      if (place.column >= 0 && place.column < kept && row + r < kept)
        out[r * kept + place.column] = fma(link.factor, before[r], link.diagonal * own[r]);
  }
}
