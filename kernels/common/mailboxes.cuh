// Messages between resident blocks, through global memory that starts as zeros.
//
// A barrier would cost a fence and a second trip to L2. Here each word is its own flag: numbers are
// scaled below 2, which frees the top bit of the exponent to tell a mailbox's rounds apart. The
// sender must know that the last round has been read.
#pragma once
#include "common/scalars.cuh"

// The payload is two numbers of type T, each below HEADROOM.
template <class T, class Payload>
struct Mailbox {
  using Real = RealOf<T>;
  static constexpr int WORDS = sizeof(Payload) / sizeof(Word);
  static constexpr Word FLAG = Word(1) << 62;
  static constexpr Real HEADROOM = 0x1p40;  // above 3 n^2, the largest product of a scaled matrix

  Word words[WORDS];

  static INLINE Word flag(unsigned round) { return round % 2 ? 0 : FLAG; }
  // One block's share of a sum of squares can be subnormal in the mailbox, and still count.
  static INLINE Payload times(Real factor, Payload payload) {
    const auto scaled = [=](Real part) { return multiply_no_ftz(part, factor); };
    const auto [first, second] = payload;
    return {each_part(first, scaled), each_part(second, scaled)};
  }

  INLINE void post(Payload payload, unsigned round) {
    Mailbox message = bit_cast<Mailbox>(times(1 / HEADROOM, payload));
#pragma unroll
    for (Word& word : message.words) word = (word & ~FLAG) | flag(round);
    store_relaxed<WORDS>(words, message.words);
  }
  INLINE Payload await(unsigned round) const {
    Payload payload;
    await_all<1>([&](int) { return this; }, round, &payload);
    return payload;
  }

  // Waits for the mailboxes at(0) to at(COUNT - 1), with all loads in flight together.
  template <int COUNT, class At>
  static INLINE void await_all(At at, unsigned round, Payload* payloads) {
    Mailbox messages[COUNT];
    for (;; keep_waiting()) {
#pragma unroll
      for (int m = 0; m < COUNT; ++m) load_relaxed<WORDS>(messages[m].words, at(m)->words);
      Word stale = 0;
#pragma unroll
      for (Mailbox& message : messages)
#pragma unroll
        for (Word& word : message.words) stale |= word ^= flag(round);
      if (!(stale & FLAG)) break;
    }
#pragma unroll
    for (int m = 0; m < COUNT; ++m) payloads[m] = times(HEADROOM, bit_cast<Payload>(messages[m]));
  }
};
