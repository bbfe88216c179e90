#pragma once

// Log-linear histogram buckets. Plain C with no includes, so that BPF programs count in the same
// buckets as Histogram does.
//
// With `bits` of precision, each power of two is cut into 2^bits buckets of equal width, and each
// value below 2^(bits + 1) has a bucket to itself.

// Histogram's precision. A bucket's middle is within 1/128 of any value in it.
#define RINGSIDE_BUCKET_BITS 6
#define RINGSIDE_BUCKET_COUNT(bits) ((65 - (bits)) << (bits))

// The position of the highest set bit, of which there must be one.
static inline unsigned ringside_highest_bit(unsigned long long value) {
#ifdef __bpf__
  // BPF cannot count zeros, and the verifier walks each branch. This has none.
  unsigned bit = 0;
#pragma unroll
  for (unsigned step = 32; step > 0; step /= 2) {
    unsigned long long negated = 0 - (value >> step);
    __asm__("" : "+r"(negated));  // or clang makes a branch of it
    const unsigned shift = (unsigned)(negated >> 63) * step;
    value >>= shift;
    bit += shift;
  }
  return bit;
#else
  return 63 - (unsigned)__builtin_clzll(value);
#endif
}

static inline unsigned ringside_bucket_of(unsigned long long value, unsigned bits) {
  const unsigned shift = ringside_highest_bit(value | 1ULL << bits) - bits;
  return (shift << bits) + (unsigned)(value >> shift);
}

// A bucket is 2^shift values wide.
static inline unsigned ringside_bucket_shift(unsigned bucket, unsigned bits) {
  return bucket >> bits > 0 ? (bucket >> bits) - 1 : 0;
}

// The least value in a bucket.
static inline unsigned long long ringside_bucket_low(unsigned bucket, unsigned bits) {
  const unsigned shift = ringside_bucket_shift(bucket, bits);
  return (unsigned long long)(bucket - (shift << bits)) << shift;
}

// The greatest value in a bucket.
static inline unsigned long long ringside_bucket_high(unsigned bucket, unsigned bits) {
  return ringside_bucket_low(bucket, bits) + ((1ULL << ringside_bucket_shift(bucket, bits)) - 1);
}
