// A group of LANES lanes finds one root of  f(x) = 1/rho + sum(z[j]^2 / (poles[j] - x))
// (LAPACK: laed4). stedc/tree/secular.py explains the model and the bracket.
#pragma once
#include "common/collectives.cuh"
#include "tree/records.cuh"

// Terms of f: their sum, that of their absolute values, its slope, and half its second derivative.
template <class Real>
struct Terms {
  Real value, magnitude, slope, bend;

  // Leaves `magnitude` to the caller, who knows the signs.
  INLINE void add(Real z, Real distance) {
    const Real inverse = reciprocal(distance), ratio = z * inverse, square = ratio * ratio;
    value = fma(z, ratio, value), slope += square, bend = fma(square, inverse, bend);
  }
  INLINE Terms with(Real z, Real distance) const {
    Terms sum = *this;
    sum.add(z, distance);
    sum.magnitude += fabs(z * z * reciprocal(distance));
    return sum;
  }
};

// 1/rho and the terms of the poles before `left` and after `right`, each side from afar inwards.
template <int LANES, class Real>
INLINE Terms<Real> outer_terms(Secular<Real> equation, int left, int right, int count,
                               Point<Real> x) {
  const int lane = threadIdx.x % LANES;
  Terms<Real> sum = {};
#pragma unroll 4
  for (int j = lane; j < left; j += LANES) sum.add(equation.z[j], x.distance_to(equation.poles[j]));
  const Real negative = sum.value;
  sum.value = 0;
#pragma unroll 4
  for (int j = count - 1 - lane; j > right; j -= LANES)
    sum.add(equation.z[j], x.distance_to(equation.poles[j]));
  const Real constant = reciprocal(*equation.rho);
  return {constant + group_sum<LANES>(sum.value + negative),
          constant + group_sum<LANES>(sum.value - negative), group_sum<LANES>(sum.slope),
          group_sum<LANES>(sum.bend)};
}

// The t, on the side of `offset`, with  value + slope h / (1 - k h) = weight / t,  h = t - offset.
template <class Real>
INLINE Real model_root(Terms<Real> rest, Real weight, Real offset) {
  const Real k = rest.slope > 0 ? rest.bend * reciprocal(rest.slope) : 0,
             u = fma(k, offset, Real(1));
  const Real m = u * rest.value - rest.slope * offset;
  const Real a = rest.slope - k * rest.value, b = m + weight * k, c = m - weight * k;
  const Real squares = fma(c, c, 4 * weight * rest.slope);
  const Real radical = copysign(squares * inverse_sqrt(squares), offset);
  const bool adds = b * radical > 0;
  return divide(adds ? 2 * weight * u : radical - b, adds ? b + radical : 2 * a);
}

template <class Real>
struct Bracket {
  Real low, high;

  // Moves `offset` towards the root, and returns whether it is there.
  INLINE bool step(Terms<Real> rest, Real weight, int iteration, Real& offset) {
    constexpr Real EPS = Traits<Real>::EPS;
    const Real f = rest.value - weight * reciprocal(offset);
    (f < 0 ? low : high) = offset;
    const Real guess = model_root(rest, weight, offset);
    if (fabs(guess - offset) <= Traits<Real>::CUBIC_STEP * fabs(offset))
      return offset = guess, true;
    if (fabs(f) <= 2 * EPS * rest.magnitude || high - low <= 2 * EPS * fabs(offset)) return true;
    offset = holds(guess) && (iteration < PATIENCE || iteration % 2) ? guess : middle();
    return false;
  }

  INLINE bool holds(Real x) const { return low < x && x < high; }

  // The geometric mean, unless its rounding errors leave a bracket that is a few ulps wide.
  INLINE Real middle() const {
    const Real mean = low * inverse_sqrt(fabs(low)) * (fabs(high) * inverse_sqrt(fabs(high)));
    return holds(mean) ? mean : (low + high) / 2;
  }
};

// All lanes of a warp must call this. An index of `size` or more stands for no root at all.
template <int LANES, class Real>
INLINE void find_root(Secular<Real> equation, int size, int index, Roots<Real> out,
                      int max_iterations) {
  const int count = *equation.count;
  bool done = index >= count;
  const int i = done ? 0 : index;
  const bool last = i >= count - 1;
  const int upper = last ? i : i + 1;

  // The sign of f at the middle of the interval tells the nearer pole.
  const Real middle = (last ? *equation.rho : equation.poles[upper] - equation.poles[i]) / 2;
  Terms<Real> outer =
      outer_terms<LANES>(equation, i, upper, done ? 0 : count, {equation.poles[i], middle});
  const Terms<Real> whole =
      outer.with(equation.z[i], -middle).with(last ? 0 : equation.z[upper], middle);
  const bool from_upper = !last && whole.value < 0;
  const int origin = from_upper ? upper : i, other = from_upper ? i : upper;
  const Real weight = equation.z[origin] * equation.z[origin];
  Point<Real> x = {equation.poles[origin], from_upper ? -middle : middle};

  const Real near = copysign(weight * reciprocal(2 * whole.magnitude), x.offset);
  const Real far = x.offset * Real(last ? 4 : 1.5);
  Bracket<Real> bracket = {min(near, far), max(near, far)};
  int iterations = 0;
  while (true) {
    if (!done) {
      const Terms<Real> rest =
          last ? outer : outer.with(equation.z[other], x.distance_to(equation.poles[other]));
      done = bracket.step(rest, weight, ++iterations, x.offset);
      if (!done && iterations == max_iterations) done = true, iterations = -1;
    }
    if (!__any_sync(ALL_LANES, !done)) break;
    outer = outer_terms<LANES>(equation, done ? 0 : i, upper, done ? 0 : count, x);
  }
  if (index < size && threadIdx.x % LANES == 0) {
    out.origin[index] = origin;
    out.offset[index] = x.offset;
    out.iterations[index] = iterations;
  }
}
