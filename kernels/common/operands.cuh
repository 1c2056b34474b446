// How an operand of a tensor-core product gets from global memory, through shared memory, to the
// lanes of a warp.
//
// A vector is 16 bytes, and a step is 8 vectors along the inner dimension, as in fragments.cuh. A
// warp's rows (or columns, for the right operand) also come in groups of 8 vectors. Lane 4 g + t
// takes the vectors t and 4 + t of each step, and the rows in vector g / 2 + 4 (g % 2) of each
// group. In that order, the tensor cores leave each lane with whole vectors of the result, and
// neighbouring lanes with neighbouring vectors.
#pragma once
#include "common/fragments.cuh"

using namespace shapes::Products;

INLINE unsigned own_vector() { return lane_index() / 8 + lane_index() / 4 % 2 * 4; }

// The j-th row or column of the lane that takes that vector of each group.
template <class T>
INLINE int spread(int vector, int j) {
  constexpr int LENGTH = Vector<T>::LENGTH;
  return (j / LENGTH * 8 + vector) * LENGTH + j % LENGTH;
}

// One matrix with contiguous rows.
template <class T>
struct Rows {
  T* data;
  int stride, rows, columns;

  INLINE Rows from(int row, int column) const {
    return {data + (Offset(row) * stride + column), stride, rows - row, columns - column};
  }
  // Whether they consist of whole vectors.
  INLINE bool is_aligned() const { return (Word(data) | (stride | columns) * sizeof(T)) % 16 == 0; }
};

template <class T>
struct RowsBatch {
  T* data;
  Offset matrix_stride, row_stride, rows, columns;

  INLINE Rows<T> operator[](Offset matrix) const {
    return {data + matrix * matrix_stride, int(row_stride), int(rows), int(columns)};
  }
};

// Receives a warp's copy of one step of an operand.
struct alignas(16) CopyBuffer {
  char bytes[WARP_BUFFER_BYTES];
};

// The places of the vectors of one step in shared memory, in rows of WIDTH. Gaps between rows ALONG
// the terms, and an exchange within rows across them, keep eight lanes that read together in
// different banks. A gap of half a sector would make a copy fetch each sector twice.
template <int LENGTH, int WIDTH, bool ALONG, int GROUP = 4 * LENGTH>
struct StepLayout {
  static INLINE constexpr int start_of(unsigned row) {
    return row * WIDTH + (ALONG ? row / GROUP * 4 : 0);
  }
  static INLINE constexpr int exchange(unsigned row) { return ALONG ? 0 : row / LENGTH % 4; }

  // Of row + more, for a constant `more` that shares no bit with `row`. So a lane's place and a
  // constant add up, and few registers hold all its addresses.
  template <class V>
  static INLINE V* at(V* vectors, unsigned row, unsigned vector, int more = 0) {
    V* const own = vectors + ((start_of(row) + (vector ^ exchange(row))) ^ exchange(more));
    return own + start_of(more);
  }
};

// What a lane's rows or columns are multiplied by on their way to the tensor cores.
template <class Real>
struct UnitScale {
  INLINE UnitScale operator[](int) const { return {}; }
  INLINE Real operator()(Real x) const { return x * Fragments<Real>::UNIT_SCALE; }
};

struct OwnScale {
  float factor;

  INLINE float operator()(float x) const { return multiply_no_ftz(x, factor); }
};

template <class T>
struct OwnScales {
  const float* factors;

  // `scales` are in shared memory, and start at the warp's first row or column.
  INLINE explicit OwnScales(const float* scales) : factors(scales + spread<T>(own_vector(), 0)) {}
  INLINE OwnScale operator[](int j) const { return {factors[spread<T>(0, j)]}; }
};

// OUTER rows or columns for each lane of a warp, from x. Its rows run ALONG_TERMS or across them.
template <class T, int OUTER, bool ALONG_TERMS, bool CONJUGATE, class Scales>
struct Operand {
  static constexpr int LENGTH = Vector<T>::LENGTH, TERMS = STEP_VECTORS * LENGTH;
  static constexpr int HEIGHT = ALONG_TERMS ? 8 * OUTER : TERMS;
  static constexpr int WIDTH = ALONG_TERMS ? STEP_VECTORS : 8 * OUTER / LENGTH;  // vectors

  Rows<T> x;  // from the warp's first row or column on
  CopyBuffer* buffer;
  Scales scales;

  INLINE Vector<T>* at(unsigned row, unsigned vector, int more = 0) const {
    using Layout =
        StepLayout<LENGTH, WIDTH, ALONG_TERMS, (LENGTH > 1 || OUTER < 4 ? 4 * LENGTH : 8)>;
    return Layout::at(reinterpret_cast<Vector<T>*>(buffer), row, vector, more);
  }

  // `from` is at this lane's vector of the first row. Past its edges there are zeros.
  INLINE void copy_vectors(Rows<T> from) const {
    const int first = lane_index() / WIDTH, rows = from.columns > 0 ? from.rows - first : 0;
    const T* source = from.from(first, 0).data;
#pragma unroll
    for (int i = 0; i < HEIGHT; i += 32 / WIDTH, source += 32 / WIDTH * Offset(from.stride))
      start_copy_if(i < rows, at(first, lane_index() % WIDTH, i),
                    reinterpret_cast<const Vector<T>*>(source));
  }

  // It goes by runs of rows: unrolled further, it would take registers from the usual way.
  INLINE void copy_entries(Rows<T> from) const {
    constexpr int ACROSS = WIDTH * LENGTH < 32 ? WIDTH * LENGTH : 32, DOWN = 32 / ACROSS, RUN = 8;
    static_assert(ACROSS == WIDTH * LENGTH || LENGTH == 1);
    const unsigned lane = opaque(threadIdx.x) % 32, j = lane % ACROSS, first = lane / ACROSS;
    const int rows = int(j) < from.columns ? from.rows : 0;
    const T* source = from.from(first, j).data;
#pragma unroll 1
    for (int top = first; top < HEIGHT; top += RUN) {
#pragma unroll
      for (int i = 0; i < RUN; i += DOWN, source += DOWN * Offset(from.stride))
        start_copy_if(i < rows - top, at(top, j / LENGTH, i)->entries + j % LENGTH, source);
    }
  }

  INLINE void fetch(int step) const {
    const Rows<T> from = ALONG_TERMS ? x.from(0, step * TERMS) : x.from(step * TERMS, 0);
    if (LENGTH == 1 || x.is_aligned())
      copy_vectors(from.from(0, lane_index() % WIDTH * LENGTH));
    else
      copy_entries(from);
  }

  // The lane's share of a step once it has arrived, which frees the buffer for the next.
  struct Share {
    Vector<T> vectors[2][OUTER];
    decltype(scales[0]) factors[OUTER];
  };
  INLINE Share take() const {
    const unsigned t = threadIdx.x % 4;
    Share share;
#pragma unroll
    for (int second = 0; second < 2; ++second)
#pragma unroll
      for (int i = 0; i < OUTER; ++i)
        share.vectors[second][i] =
            ALONG_TERMS
                ? at(own_vector() * LENGTH, t, spread<T>(0, i))[4 * second]
                : at(t * LENGTH, own_vector(), 4 * second * LENGTH + i % LENGTH)[i / LENGTH * 8];
#pragma unroll
    for (int j = 0; j < OUTER; ++j) share.factors[j] = scales[j];
    return share;
  }

  // Its first or second vector of terms in the j-th row or column.
  INLINE Vector<T> terms(const Share& share, int second, int j) const {
    Vector<T> terms;
#pragma unroll
    for (int k = 0; k < LENGTH; ++k) {
      const T stored = ALONG_TERMS
                           ? share.vectors[second][j].entries[k]
                           : share.vectors[second][j / LENGTH * LENGTH + k].entries[j % LENGTH];
      const T entry = each_part(stored, share.factors[j]);
      terms.entries[k] = CONJUGATE ? conj(entry) : entry;
    }
    return terms;
  }
};
