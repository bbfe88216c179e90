#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/buckets.h"
#include "base/summary.h"

namespace ringside {

// The distribution of unsigned values. Count, sum, least and greatest are exact, and a percentile
// is within 1/128 (0.8%) of the true one, however histograms were merged.
//
// The first kExactValues values are kept as they are, in 8 bytes each. After that, each power of
// two that has a value takes 512 bytes.
class Histogram {
 public:
  static constexpr size_t kExactValues = 32;

  struct Bin {
    uint64_t low = 0;
    uint64_t high = 0;  // inclusive
    uint64_t count = 0;
    bool operator==(const Bin&) const = default;
  };

  void add(uint64_t value) {
    summary_.add(value);
    const unsigned bucket = ringside_bucket_of(value, RINGSIDE_BUCKET_BITS);
    if (uint64_t* counter = find_counter(bucket)) {
      ++*counter;
    } else {
      store_value(value);
    }
  }

  void merge(const Histogram& other);
  // Values counted elsewhere: counts[i] of them fell in bucket first_bucket + i of buckets.h.
  // Returns false, and adds nothing, if the counts don't add up to the summary's.
  [[nodiscard]] bool merge(const Summary& summary, unsigned first_bucket,
                           std::span<const uint64_t> counts);
  // Keeps the memory.
  void clear();

  const Summary& summary() const { return summary_; }
  uint64_t count() const { return summary_.count; }
  uint64_t sum() const { return summary_.sum; }
  uint64_t min() const { return count() > 0 ? summary_.min : 0; }
  uint64_t max() const { return summary_.max; }

  // The least value that `percent` of the values don't exceed; 0 if there are none.
  uint64_t percentile(double percent) const;
  // The bins that have values, lowest first, 2^bits to a power of two. `bits` is at most the
  // default.
  std::vector<Bin> bins(unsigned bits = RINGSIDE_BUCKET_BITS) const;

  size_t allocated_bytes() const { return words_.capacity() * sizeof(uint64_t); }

 private:
  static constexpr unsigned kPageWords = 1U << RINGSIDE_BUCKET_BITS;
  static constexpr unsigned kBuckets = RINGSIDE_BUCKET_COUNT(RINGSIDE_BUCKET_BITS);
  static constexpr unsigned kDirectoryWords = 8;
  static_assert(kBuckets / kPageWords <= kDirectoryWords * 8 && kExactValues < kPageWords);

  bool has_pages() const { return words_.size() > kExactValues; }
  // The index in words_ of a bucket's counter, or 0 if it has none yet.
  size_t counter_index(unsigned bucket) const {
    const size_t page = reinterpret_cast<const unsigned char*>(words_.data())[bucket / kPageWords];
    return page == 0 ? 0 : kDirectoryWords + (page - 1) * kPageWords + bucket % kPageWords;
  }
  uint64_t* find_counter(unsigned bucket) {
    const size_t index = has_pages() ? counter_index(bucket) : 0;
    return index == 0 ? nullptr : &words_[index];
  }

  void store_value(uint64_t value);
  void add_to_bucket(unsigned bucket, uint64_t count);
  // Calls visit(bucket, count) in order until it returns false. Needs pages.
  template <typename Visitor>
  void visit_buckets(Visitor visit) const;

  Summary summary_;
  // Either the values themselves, in order, or a directory (a byte for each power of two: its
  // page's number from 1, or 0) and then pages of counters.
  std::vector<uint64_t> words_;
};

}  // namespace ringside
