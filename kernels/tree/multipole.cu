// A multipole method for a merge's product, in which the pole d enters the column of a root x as
// 1 / (d - x). To roots that are far from a *box* of neighbouring poles, a few *proxy* poles stand
// for the whole box. The proxies' columns of the left operand are the box's *moments*.
// stedc/tree/multipole.py is the twin.
//
//   place_proxies   bounds each box of poles, and gives it proxies
//   interpolate     forms the matrices that take a box's terms to its proxies
//   list_tiles      chooses, for each tile of roots, between a box's proxies and its own terms
//   form_moments    multiplies the left operand by those matrices, on the tensor cores
//
// A product's terms (see terms.cuh) are cut into small boxes, and each large box joins two boxes of
// the level before. A large box is numbered by the boundary between those two. It takes its moments
// straight from those of its small boxes, so two launches serve any number of levels.
//
//     small   │ 0 │ 1 │ 2 │ 3 │ 4 │ 5 │ 6 │
//     large   │   1   │   3   │   5   │           A box with all the terms is left out,
//             │       2       │       6   │       since it is never far from the roots.
#include "tree/terms.cuh"

using namespace shapes::Multipole;

struct Expansion {
  Offset proxies, box;
  Offset small_boxes;  // where nothing has deflated; the large ones are numbered after
  double separation, points[MOST_PROXIES];

  INLINE int boxes() const { return 2 * small_boxes - 1; }
  INLINE int all_proxies() const { return boxes() * proxies; }
};

struct Interval {
  double centre, radius;
};

template <class Real>
struct Boxes {
  Interval* intervals;   // [boxes]
  Real *poles, *shares;  // [boxes][proxies]
  Real* interpolation;   // [proxies][sources]: the terms, then for each height the small proxies
  Offset sources;

  INLINE Boxes at(Offset product, const Expansion& expansion) const {
    const Offset i = product * expansion.all_proxies();
    return {intervals + product * expansion.boxes(), poles + i, shares + i,
            interpolation + product * expansion.proxies * sources, sources};
  }
};

struct Box {
  bool is_small, exists;
  int first_term, terms;
  int first_source, sources;  // a small box's terms, or the proxies of a large box's small ones
  int first_column;           // of those sources in `interpolation`

  INLINE Box(int index, int count, const Expansion& expansion) {
    const int box = expansion.box, proxies = expansion.proxies, small = expansion.small_boxes;
    const int filled = ceil_div(count, box);
    is_small = index < small;
    const int boundary = index - small + 1, part = boundary & -boundary;
    const int first = is_small ? index : boundary - part;
    const int end = min(is_small ? index + 1 : boundary + part, filled);
    exists = (is_small ? index : boundary) < filled && end - first < filled;
    first_term = first * box, terms = min(end * box, count) - first_term;
    first_source = is_small ? first_term : first * proxies;
    sources = is_small ? terms : (end - first) * proxies;
    first_column = first_source + (is_small ? 0 : small * (box + (__ffs(part) - 1) * proxies));
  }
};

constexpr double FAR_AWAY = 1e300;

// A block finds the interval of one box's poles, and places the proxies in it. A term whose share
// is 0 adds nothing to the product, so its pole is ignored.
template <class Real>
__global__ void __launch_bounds__(BOX_THREADS)
    place_proxies(Level<Real> level, Expansion expansion, Boxes<Real> all) {
  auto& partial = static_shared<double[3][BOX_THREADS / 32]>();
  const int product = blockIdx.x / expansion.boxes(), index = blockIdx.x % expansion.boxes();
  const TermList<Real> terms = level.terms(product);
  const Box box(index, *terms.count, expansion);
  if (!box.exists) return;
  double minus_low = -FAR_AWAY, high = -FAR_AWAY, squares = 0;
#pragma unroll 4
  for (int i = threadIdx.x; i < box.terms; i += BOX_THREADS) {
    const double pole = terms.poles[box.first_term + i], share = terms.shares[box.first_term + i];
    if (share != 0) minus_low = max(minus_low, -pole), high = max(high, pole);
    squares = fma(share, share, squares);
  }
  squares = group_sum<32>(squares);
  if (lane_index() == 0) partial[0][warp_index()] = squares;
  minus_low = WarpSet::whole_block().maximum(minus_low, partial[1]);
  high = WarpSet::whole_block().maximum(high, partial[2]);
  if (threadIdx.x >= expansion.proxies) return;
  if (high == -FAR_AWAY) minus_low = high = 0;

  // The margin keeps the proxies apart when they are rounded, which makes them poles like others.
  const double margin = BOX_MARGIN * Traits<Real>::EPS * max(minus_low, high);
  const Interval own = {(high - minus_low) / 2,
                        (high + minus_low) / 2 + margin + Traits<Real>::SMALLEST_GAP};
  const Boxes<Real> boxes = all.at(product, expansion);
  const int proxy = index * expansion.proxies + threadIdx.x;
  boxes.poles[proxy] = fma(own.radius, expansion.points[threadIdx.x], own.centre);
  boxes.shares[proxy] = sqrt(sum_of<BOX_THREADS / 32>(partial[0])) / MOMENT_SCALE;
  if (threadIdx.x == 0) boxes.intervals[index] = own;
}

// A block forms one box's interpolation matrix by the barycentric formula, a thread to a *source*.
// The sources of a small box are its terms, and those of a large box are its small boxes' proxies.
template <class Real>
__global__ void __launch_bounds__(BOX_THREADS)
    interpolate(Level<Real> level, Expansion expansion, Boxes<Real> all) {
  double* const proxies = static_shared<double[2 * MOST_PROXIES]>();
  double* const residues = proxies + MOST_PROXIES;
  const int product = blockIdx.x / expansion.boxes(), index = blockIdx.x % expansion.boxes();
  const TermList<Real> terms = level.terms(product);
  const Box box(index, *terms.count, expansion);
  if (!box.exists) return;
  const Boxes<Real> boxes = all.at(product, expansion);
  const int count = expansion.proxies, thread = threadIdx.x;
  if (thread < count) proxies[thread] = boxes.poles[index * count + thread];
  __syncthreads();
  if (thread < count) {
    const Interval own = boxes.intervals[index];
    const double inverse = reciprocal(own.radius), x = (proxies[thread] - own.centre) * inverse;
    double to_poles = 1, to_zeros = 1;
#pragma unroll 4
    for (int q = 0; q < count; ++q) {
      to_poles *= fma(-x, expansion.points[q], expansion.separation);
      to_zeros *= q == thread ? 1 : (proxies[thread] - proxies[q]) * inverse;
    }
    residues[thread] = divide(to_poles, to_zeros);
  }
  __syncthreads();

  const Real *poles = box.is_small ? terms.poles : boxes.poles, own = boxes.shares[index * count];
  const Real* shares = box.is_small ? terms.shares : boxes.shares;
  for (int i = thread; i < box.sources; i += BOX_THREADS) {
    const double pole = poles[box.first_source + i], share = shares[box.first_source + i];
    const auto fraction = [&](int q) {
      constexpr double TOUCHING = 0x1p-600;  // a pole may be a proxy, which then takes all of it
      const double distance = pole - proxies[q];
      return residues[q] * reciprocal(fabs(distance) < TOUCHING ? TOUCHING : distance);
    };
    double sum = 0;
#pragma unroll 4
    for (int q = 0; q < count; ++q) sum += fraction(q);
    const double factor = share != 0 && own > 0 ? divide(divide(share, double(own)), sum) : 0;
#pragma unroll 4
    for (int q = 0; q < count; ++q)
      boxes.interpolation[q * boxes.sources + box.first_column + i] = factor * fraction(q);
  }
}

// The least and the greatest of `count` roots, for a whole warp.
struct RootRange {
  double low = FAR_AWAY, high = -FAR_AWAY;

  template <class Real>
  INLINE RootRange(const RootColumn<Real>* roots, int count) {
    for (int i = lane_index(); i < count; i += 32) {
      const double root = double(roots[i].root.origin) + roots[i].root.offset;
      if (roots[i].factor != 0) low = min(low, root), high = max(high, root);
    }
    low = -group_max<32>(-low), high = group_max<32>(high);
  }

  INLINE bool is_far_from(Interval box, double separation) const {
    return max(low - box.centre, box.centre - high) >= separation * box.radius;
  }
};

// What a small box adds to the list of a tile.
struct Stretch {
  int start, length;  // of its terms, or if `start` is negative of the proxies from ~start on

  // The largest far box around it stands for it, and is listed by the first of its small boxes.
  static INLINE Stretch of(int small, int count, const Interval* intervals, RootRange roots,
                           const Expansion& expansion) {
    const Box own(small, count, expansion);
    const int proxies = expansion.proxies;
    if (small * expansion.box >= count) return {};
    Stretch stretch = {own.first_term, own.terms};
    if (own.exists && roots.is_far_from(intervals[small], expansion.separation))
      stretch = {~(small * proxies), proxies};
    for (int part = 1; part * expansion.box < count; part *= 2) {
      const int first = small & -2 * part, index = expansion.small_boxes + first + part - 1;
      if (Box(index, count, expansion).exists &&
          roots.is_far_from(intervals[index], expansion.separation))
        stretch = {~(index * proxies), small == first ? proxies : 0};
    }
    return stretch;
  }
};

// A warp lists the terms for one tile of `columns` roots: the proxies of the largest boxes that are
// far from all those roots, and the own terms of the small boxes that are not.
template <class Real>
__global__ void __launch_bounds__(32)
    list_tiles(Level<Real> level, Expansion expansion, Boxes<Real> all, int columns, int capacity,
               TermList<Real> tiles) {
  constexpr int LENGTH = Vector<Real>::LENGTH;
  const int across = ceil_div(level.size, columns), product = blockIdx.x / across;
  const int left = blockIdx.x % across * columns, lane = lane_index();
  const Survivors<Real> merge = level.merge(product);
  const TermList<Real> terms = level.terms(product), out = tiles.at(blockIdx.x, capacity);
  if (left >= merge.counts[2]) return out.close(0, level.size);
  const Boxes<Real> boxes = all.at(product, expansion);
  const RootRange roots(merge.roots + left, columns);
  const int count = *terms.count;
  int listed = 0;
  for (int first = 0; first * expansion.box < count; first += 32) {
    const Stretch own = Stretch::of(first + lane, count, boxes.intervals, roots, expansion);
    for (unsigned rest = __ballot_sync(ALL_LANES, own.length > 0); rest; rest &= rest - 1) {
      const int start = __shfl_sync(ALL_LANES, own.start, __ffs(rest) - 1);
      const int length = __shfl_sync(ALL_LANES, own.length, __ffs(rest) - 1);
      for (int i = lane * LENGTH; i < length; i += 32 * LENGTH) {
        if (const int proxy = ~start + i, term = start + i; start < 0)
          out.set(listed + i, ~proxy, boxes.poles + proxy, boxes.shares + proxy);
        else
          out.set(listed + i, terms.columns[term / LENGTH], terms.poles + term,
                  terms.shares + term);
      }
      listed += length;
    }
  }
  out.close(listed, level.size);
}

// A block forms one box's moments for one tile of rows, in one of the products from index `first`
// on. The launch for the SMALL boxes must come before that for the large ones.
template <class Real, bool SMALL>
__global__ void __launch_bounds__(PRODUCT_THREADS, 3)
    form_moments(Level<Real> level, Expansion expansion, Boxes<Real> all, int first,
                 Blocks<Real> operands, RowsBatch<Real> moments) {
  using Product = TileProduct<Real, sizeof(Real) == 4 ? 2 : 1>;  // the narrowest of each precision
  struct Shared {
    typename Product::CopyBuffers left, right;
    typename Product::Staging staging;
  };
  static_assert(sizeof(Shared) <= SCRATCH_BYTES && MOST_PROXIES <= Product::COLUMNS);
  auto& shared = *dynamic_shared<Shared>();
  const int small = expansion.small_boxes, across = SMALL ? small : small - 1;
  const int down = ceil_div(moments.rows, Product::ROWS), proxies = expansion.proxies;
  const int index = blockIdx.x % across + (SMALL ? 0 : small);
  const int top = blockIdx.x / across % down * Product::ROWS, own = blockIdx.x / (across * down);
  const TermList<Real> terms = level.terms(first + own);
  const Box box(index, *terms.count, expansion);
  if (!box.exists) return;
  const Boxes<Real> boxes = all.at(first + own, expansion);
  const Rows<Real> matrix = {boxes.interpolation + box.first_column, int(boxes.sources), proxies,
                             box.sources};
  const auto right = Product::template right<true>(matrix, 0, shared.right);
  Product product;
  if constexpr (SMALL) {
    const int vector = threadIdx.x % STEP_VECTORS;
    const ListedTerms<Real, false> left = {
        Product::template left<false>(operands[first + own], top, shared.left),
        terms.columns + box.first_source / Product::LENGTH + vector,
        Product::steps(box.sources - vector * Product::LENGTH)};
    product.template add<false>(left, right, Product::steps(box.sources), shared.staging);
  } else {
    Rows<Real> sources = moments[own].from(0, box.first_source);
    sources.columns = box.sources;
    product.template add<false>(Product::template left<false>(sources, top, shared.left), right,
                                Product::steps(box.sources), shared.staging);
  }
  constexpr Real INVERSE = 1 / (Fragments<Real>::UNIT_SCALE * Fragments<Real>::UNIT_SCALE);
  Rows<Real> out = moments[own].from(top, index * proxies);
  out.columns = proxies;
  product.template store_by<false, Product::LENGTH>(
      out, [](Real sum, Real, int, int) { return INVERSE * sum; });
}
