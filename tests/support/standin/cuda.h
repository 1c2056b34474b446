// The part of CUDA C++ that the kernels use. Warp operations always involve the whole warp.
#pragma once
#include <utility>

#include "fibers.h"

#define __CUDA_ARCH__ 900
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cluster_dims__(...)

struct Index {
  unsigned x;
};
#define threadIdx (Index{fiber->index})
#define blockIdx (Index{fiber->block->index})
#define blockDim (Index{unsigned(launched.threads)})
#define gridDim (Index{unsigned(launched.blocks)})

template <class To, class From>
To reinterpret(From x) {
  To y{};
  __builtin_memcpy(&y, &x, sizeof x < sizeof y ? sizeof x : sizeof y);
  return y;
}

inline void __syncthreads() { arrive_and_wait(fiber->block->barrier); }
inline void __syncwarp() { arrive_and_wait(fiber->warp->barrier); }

inline int __syncthreads_or(int vote) {
  Barrier& barrier = fiber->block->barrier;
  int& votes = fiber->block->votes[barrier.generation % 2];
  votes = (barrier.arrived > 0 && votes) || vote;
  __syncthreads();
  return votes;
}

template <class T>
const unsigned long long* show_to_warp(T x) {
  unsigned long long* lanes = fiber->warp->lanes[fiber->warp->barrier.generation % 2];
  lanes[fiber->index % 32] = reinterpret<unsigned long long>(x);
  __syncwarp();
  return lanes;
}

template <class T>
T __shfl_sync(unsigned, T x, int lane) {
  return reinterpret<T>(show_to_warp(x)[lane % 32]);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T x, int flip) {
  return __shfl_sync(mask, x, fiber->index ^ flip);
}

inline unsigned __ballot_sync(unsigned, bool vote) {
  const unsigned long long* lanes = show_to_warp(vote);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned(lanes[lane] & 1) << lane;
  return bits;
}

inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote); }

template <class T>
T __ldcg(const T* x) {
  return *x;
}
template <class T>
void __stcg(T* x, T value) {
  *x = value;
}

inline unsigned atomicAdd(unsigned* sum, unsigned x) { return std::exchange(*sum, *sum + x); }

inline void atomicMax(unsigned long long* x, unsigned long long y) { *x = *x < y ? y : *x; }

inline int atomicExch(int* x, int value) { return std::exchange(*x, value); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(unsigned long long x) { return x ? __builtin_clzll(x) : 64; }
using std::size_t;
inline void* memcpy(void* to, const void* from, size_t n) { return __builtin_memcpy(to, from, n); }

template <class T>
T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T max(T a, T b) {
  return a < b ? b : a;
}

inline float fabs(float x) { return __builtin_fabsf(x); }
inline double fabs(double x) { return __builtin_fabs(x); }
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline double sqrt(double x) { return __builtin_sqrt(x); }
inline float hypot(float x, float y) { return __builtin_hypotf(x, y); }
inline double hypot(double x, double y) { return __builtin_hypot(x, y); }
inline double log(double x) { return __builtin_log(x); }
inline double exp(double x) { return __builtin_exp(x); }
inline double expm1(double x) { return __builtin_expm1(x); }
inline double pow(double x, double p) { return __builtin_pow(x, p); }
inline float copysign(float x, float y) { return __builtin_copysignf(x, y); }
inline double copysign(double x, double y) { return __builtin_copysign(x, y); }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }

template <class T>
T read_argument(const char* bytes) {
  T x;
  memcpy(&x, bytes, sizeof x);
  return x;
}

template <class... Parameters, size_t... I>
int launch_kernel(void (*kernel)(Parameters...), const Shape& shape, const char** arguments,
                  const int* sizes, std::index_sequence<I...>) {
  // An integer is passed as 64 bits, of which a narrower parameter takes the low ones.
  if (!(... && (sizes[I] == (sizeof(Parameters) + 7) / 8 * 8)) || sizes[sizeof...(I)] != 0)
    return WRONG_ARGUMENTS;
  const auto call = [&] { kernel(read_argument<Parameters>(arguments[I])...); };
  return run_grid(shape, [](const void* f) { (*static_cast<decltype(&call)>(f))(); }, &call);
}

template <class... Parameters>
int launch_kernel(void (*kernel)(Parameters...), const Shape& shape, const char** arguments,
                  const int* sizes) {
  return launch_kernel(kernel, shape, arguments, sizes, std::index_sequence_for<Parameters...>());
}
