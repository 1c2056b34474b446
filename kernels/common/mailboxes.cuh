// Messages between resident blocks, through global memory that starts as zeros.
//
// A barrier would cost a fence and a second trip to L2. Here each word is its own flag: numbers are
// scaled below 2, which frees the top bit of the exponent to tell a mailbox's rounds apart. The
// sender must know that the last round has been read.
#pragma once
#include "scaling/powers.cuh"

// The messages that a thread has collected from COUNT mailboxes, with all loads in flight together.
template <class Box, int COUNT>
struct Mail {
  Box messages[COUNT];

  template <class At>
  INLINE void collect(At at) {
#pragma unroll
    for (int m = 0; m < COUNT; ++m) load_relaxed<Box::WORDS>(messages[m].words, at(m)->words);
  }

  // Also takes the flags off, for `payload`. The messages from `count` on become zeros.
  INLINE bool is_from(unsigned round, int count = COUNT) {
    Word stale = 0;
#pragma unroll
    for (int m = 0; m < COUNT; ++m)
#pragma unroll
      for (Word& word : messages[m].words) stale |= word = m < count ? word ^ Box::flag(round) : 0;
    return !(stale & Box::FLAG);
  }
  INLINE auto payload(int m) const { return messages[m].unpacked(); }
};

// The payload is made of numbers of T's precision, each below 2^TOP. The default is above 3 n^2,
// the largest product of a scaled matrix.
template <class T, class Payload, int TOP = 40>
struct Mailbox {
  using Real = RealOf<T>;
  static constexpr int WORDS = sizeof(Payload) / sizeof(Word);
  static constexpr Word FLAG = Word(1) << 62;

  Word words[WORDS];

  static INLINE Word flag(unsigned round) { return round % 2 ? 0 : FLAG; }
  // One block's share of a sum of squares can be subnormal in the mailbox, and still count.
  template <class To, class From>
  static INLINE To times(Real factor, From from) {
    struct Numbers {
      Real parts[sizeof(From) / sizeof(Real)];
    } numbers = bit_cast<Numbers>(from);
#pragma unroll
    for (Real& part : numbers.parts) part = multiply_no_ftz(part, factor);
    return bit_cast<To>(numbers);
  }
  INLINE Payload unpacked() const { return times<Payload>(power_of_two<Real>(TOP), *this); }

  INLINE void post(Payload payload, unsigned round) {
    Mailbox message = times<Mailbox>(power_of_two<Real>(-TOP), payload);
#pragma unroll
    for (Word& word : message.words) word = (word & ~FLAG) | flag(round);
    store_relaxed<WORDS>(words, message.words);
  }

  // A whole warp waits, and each lane for the mailboxes at(0) to at(COUNT - 1).
  template <int COUNT, class At>
  static INLINE void await_all(At at, unsigned round, Payload* payloads) {
    Mail<Mailbox, COUNT> mail;
    poll([&] { return mail.collect(at), mail.is_from(round); });
#pragma unroll
    for (int m = 0; m < COUNT; ++m) payloads[m] = mail.payload(m);
  }
};

// One number as a payload, which is at least a word.
template <class T>
struct Padded {
  T entry[sizeof(T) < sizeof(Word) ? 2 : 1];
};
