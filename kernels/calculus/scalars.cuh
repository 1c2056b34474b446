// The built-in functions f of one variable, and their divided differences (f(x) - f(y)) / (x - y)
// in forms that do not cancel. stedc/calculus/scalars.py is the twin.
#pragma once
#include "common/scalars.cuh"

using namespace shapes::Calculus;

INLINE double quotient(double numerator, double denominator, double limit) {
  return denominator == 0 ? limit : numerator / denominator;
}

struct Clip {
  double low, high;

  INLINE double value(double x) const { return x < low ? low : x > high ? high : x; }
  INLINE double difference(double x, double y) const {
    return quotient(value(x) - value(y), x - y, low < x && x < high);
  }
};

// large^(p - 1) (1 - r^p) / (1 - r), where r = small / large lies in [-1, 1].
INLINE double power_difference(double x, double y, double p) {
  if (p == 0) return 0;
  const bool swap = fabs(x) < fabs(y);
  const double large = swap ? y : x, r = quotient(swap ? x : y, large, 1);
  if (r <= 0) return pow(large, p - 1) * ((1 - pow(r, p)) / (1 - r));
  const double t = log(r);
  return pow(large, p - 1) * quotient(expm1(p * t), expm1(t), p);
}

// x and y are arguments, and i and j the indices of their eigenvalues.
struct Scalar {
  Offset kind, is_root;  // a root takes 0, and nothing below it
  double first, second;  // p; the bounds of a clip; or an indicator's start and stop

  INLINE double value(double x, int i) const {
    if (kind == SQRT) return sqrt(x);
    if (kind == LOG) return log(x);
    if (kind == EXP) return exp(x);
    if (kind == POWER) return pow(x, first);
    return kind == CLIP ? Clip{first, second}.value(x) : indicator(i);
  }

  INLINE double difference(double x, double y, int i, int j) const {
    const double low = min(x, y), high = max(x, y);
    if (kind == SQRT) return 1 / (sqrt(x) + sqrt(y));
    if (kind == LOG) {
      const double t = log(low / high);
      return quotient(t, expm1(t), 1) / high;
    }
    if (kind == EXP) return quotient(expm1(low - high), low - high, 1) * exp(high);
    if (kind == POWER) return power_difference(x, y, first);
    if (kind == CLIP) return Clip{first, second}.difference(x, y);
    const double rise = indicator(i) - indicator(j);
    return rise == 0 ? 0 : rise / (x - y);
  }

  INLINE double indicator(int i) const { return first <= i && i < second; }
};
