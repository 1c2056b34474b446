// A pass over matrices of any shape and strides, in which a block takes a *patch*: a rectangle of
// PATCH_BYTES bytes. A patch is about square. For a narrow matrix it is narrower and taller, so
// that no lane idles. With smaller patches, a thread would spend longer on its indices than on its
// loads and stores.
#pragma once
#include "common/views.cuh"

using namespace shapes::Passes;

struct Patches {
  Offset rows, columns, log_width, count;
};

// The order in which neighbouring lanes take a patch's entries.
enum class Along { ROWS, COLUMNS };

template <class T>
INLINE Along order_in_memory(const Strided<T>& a) {
  const auto size = [](Offset stride) { return max(stride, -stride); };
  return size(a.row_stride) < size(a.column_stride) ? Along::COLUMNS : Along::ROWS;
}

// A thread keeps to one row or one column of a patch, and takes equal steps along it. This is the
// entry that it has reached after `step` of them.
struct Entry {
  int first_row, first_column, down, across, step;

  INLINE int row() const { return first_row + step * down; }
  INLINE int column() const { return first_column + step * across; }

  // Both sums are the same at every step, so an address costs one multiply-add.
  template <class Stride>
  INLINE Stride offset(Stride row_stride, Stride column_stride) const {
    return (first_row * row_stride + first_column * column_stride) +
           step * (down * row_stride + across * column_stride);
  }
};

template <class T>
struct Patch {
  static constexpr int ENTRIES = PATCH_BYTES / sizeof(T), PER_THREAD = ENTRIES / THREADS;
  int log_width, height, rows, columns, top, left;

  INLINE Patch(const Patches& all, unsigned index)
      : log_width(all.log_width),
        height(ENTRIES >> log_width),
        rows(all.rows),
        columns(all.columns) {
    const unsigned across = ((columns - 1) >> log_width) + 1;
    top = index / across * height, left = index % across << log_width;
  }

  INLINE Entry first_entry(Along order) const {
    const int thread = threadIdx.x, abreast = THREADS >> log_width;
    if (order == Along::ROWS)
      return {top + (thread >> log_width), left + (thread & ((1 << log_width) - 1)), abreast, 0};
    if (height > THREADS)
      return {top + (thread & (abreast - 1)), left + (thread << log_width) / THREADS, abreast, 0};
    return {top + (thread & (height - 1)), left + (thread << log_width) / ENTRIES, 0,
            (THREADS << log_width) / ENTRIES};
  }

  // Calls visit(entry) for each of this thread's entries that lie in the matrix.
  template <class Visit>
  INLINE void each(Along order, Visit visit) const {
    Entry own = first_entry(order);
    const int below = rows - own.first_row, beside = columns - own.first_column;
    const int room = min(below, beside) <= 0 ? 0 : own.down ? below : beside;
    const int steps = (room + own.down + own.across - 1) >> (31 - __clz(own.down + own.across));
#pragma unroll
    for (own.step = 0; own.step < PER_THREAD; ++own.step)
      if (own.step < steps) visit(own);
  }

  // Fills `held` with read(entry) for this thread's entries, and with zeros outside the matrix.
  template <class Read>
  INLINE void load(Along order, T (&held)[PER_THREAD], Read read) const {
#pragma unroll
    for (T& x : held) x = 0;
    each(order, [&](Entry own) { held[own.step] = read(own); });
  }

  // Calls write(x, entry) for what was loaded in the order `from`. If the order `to` differs, the
  // numbers change threads in shared memory, whose odd pitch avoids bank conflicts.
  template <class Write>
  INLINE void store(Along from, Along to, T (&held)[PER_THREAD], Write write) const {
    if (from != to) {
      auto& shared = static_shared<T[3 * ENTRIES / 2]>();
      const auto at = [&](Entry own) -> T& {
        own.first_row -= top, own.first_column -= left;
        return shared[own.offset(1 << log_width | 1, 1)];
      };
      each(from, [&](Entry own) { at(own) = held[own.step]; });
      __syncthreads();
      each(to, [&](Entry own) { held[own.step] = at(own); });
    }
    each(to, [&](Entry own) { write(held[own.step], own); });
  }

  template <class Read, class Write>
  INLINE void move(Along from, Along to, Read read, Write write) const {
    T held[PER_THREAD];
    load(from, held, read);
    store(from, to, held, write);
  }
};
