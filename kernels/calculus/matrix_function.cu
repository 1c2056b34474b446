// f(A) = V f(w) V^H, and the gradient of A by the formula of Daleckii and Krein. A thread takes an
// entry. stedc/calculus/matrix_function.py is the twin.
//
// An eigenvalue at which f fails gives one NaN, and the products spread that over its matrix.
#include "calculus/algebra.cuh"
#include "calculus/scalars.cuh"

INLINE bool is_nan(double x) { return x != x; }

// f(max(w + shift, floor)).
struct MatrixFunction {
  Scalar f;
  double shift;
  Clip floor;
  double resolution;  // how far rounding may have moved an eigenvalue, relative to the largest
  double largest;     // finite number of the dtype
};

// The function on the eigenvalues of one matrix.
template <class T>
struct Mapped {
  const Entry<T>& entry;
  const MatrixFunction& function;

  INLINE bool takes_root() const {
    return function.f.domain == NOT_NEGATIVE && function.floor.low < 0;
  }
  INLINE Clip floor() const { return {takes_root() ? 0 : function.floor.low, function.floor.high}; }

  // Eigenvalue i, shifted. Where rounding has taken it out of the domain, it is brought back.
  INLINE double argument(int i) const {
    const double w = entry.eigenvalue(i), shift = function.shift, x = w + shift;
    const double lowest = -entry.resolution(function.resolution);
    if (takes_root() && x < lowest) return not_a_number<double>();
    const bool shifted_up = function.f.domain == POSITIVE && function.floor.low <= 0 && 0 < shift;
    return shifted_up && x <= 0 && w >= lowest ? shift : x;
  }

  INLINE double value(int i) const {
    const double y = function.f.value(floor().value(argument(i)), i);
    return fabs(y) <= function.largest ? y : not_a_number<double>();
  }

  // By the chain rule, in which a flat step beats an infinite one.
  INLINE double difference(int i, int j) const {
    if (i == j && is_nan(value(i))) return not_a_number<double>();
    const double x = argument(i), y = argument(j);
    const double inner = is_finite<double>(magnitude(floor().low)) ? floor().difference(x, y) : 1;
    if (inner == 0) return 0;
    return function.f.difference(floor().value(x), floor().value(y), i, j) * inner;
  }
};

// `status` may be null. It is the solve's `info`, or else `outside_domain` where f has failed.
template <class T>
__global__ void __launch_bounds__(MOST_THREADS)
    compose(Spectra<T> solved, Strided<int> info, MatrixFunction function, int outside_domain,
            T* result, int* status) {
  const Entry<T> entry(solved);
  const double value = Mapped<T>{entry, function}.value(entry.column);
  const auto composed = entry.hermitian_part(entry.times_vh(value * entry.of(solved.v)));
  entry.store(result, composed);
  if (status && entry.stores && entry.row == 0 && entry.column == 0) {
    const int found = info(entry.matrix, 0, 0);
    status[entry.matrix] = !found && is_nan(real(composed)) ? outside_domain : found;
  }
}

template <class T>
__global__ void __launch_bounds__(MOST_THREADS)
    function_gradient(Spectra<T> solved, Strided<T> grad, MatrixFunction function, T* grad_a) {
  const Entry<T> entry(solved);
  const auto own = entry.of(grad);
  const double difference = Mapped<T>{entry, function}.difference(entry.row, entry.column);
  entry.store(grad_a, entry.restored(difference * entry.projected(own)));
}
