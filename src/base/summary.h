#pragma once

#include <cstdint>

namespace ringside {

// The exact count, sum, least and greatest of some values.
struct Summary {
  uint64_t count = 0;
  uint64_t sum = 0;
  uint64_t sum_carries = 0;  // how often the sum has passed 2^64
  uint64_t min = UINT64_MAX;
  uint64_t max = 0;

  void add(uint64_t value) { merge({1, value, 0, value, value}); }

  void merge(const Summary& other) {
    count += other.count;
    sum += other.sum;
    sum_carries += other.sum_carries + (sum < other.sum ? 1 : 0);
    min = other.min < min ? other.min : min;
    max = other.max > max ? other.max : max;
  }

  // Rounded to the nearest; 0 if there are no values.
  uint64_t mean() const {
    if (count == 0) return 0;
    return static_cast<uint64_t>(((__uint128_t{sum_carries} << 64 | sum) + count / 2) / count);
  }
};

}  // namespace ringside
