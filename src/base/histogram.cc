#include "base/histogram.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace ringside {
namespace {

constexpr unsigned kBucketBits = RINGSIDE_BUCKET_BITS;

}  // namespace

template <typename Visitor>
void Histogram::visit_buckets(Visitor visit) const {
  for (unsigned first = 0; first < kBuckets; first += kPageWords) {
    const size_t page = counter_index(first);
    for (unsigned i = 0; page != 0 && i < kPageWords; ++i) {
      if (words_[page + i] > 0 && !visit(first + i, words_[page + i])) return;
    }
  }
}

void Histogram::store_value(uint64_t value) {
  if (words_.size() < kExactValues) {
    words_.insert(std::upper_bound(words_.begin(), words_.end(), value), value);
  } else {
    add_to_bucket(ringside_bucket_of(value, kBucketBits), 1);
  }
}

void Histogram::add_to_bucket(unsigned bucket, uint64_t count) {
  const auto counter = [this](unsigned wanted) -> uint64_t& {
    if (counter_index(wanted) == 0) {
      words_.reserve(words_.size() + kPageWords);  // exactly: pages are few, and keys are many
      words_.resize(words_.size() + kPageWords);
      reinterpret_cast<unsigned char*>(words_.data())[wanted / kPageWords] =
          static_cast<unsigned char>(words_.size() / kPageWords);
    }
    return words_[counter_index(wanted)];
  };
  if (!has_pages()) {
    std::array<uint64_t, kExactValues> values{};
    const size_t held = words_.size();
    std::copy(words_.begin(), words_.end(), values.begin());
    words_.assign(kDirectoryWords, 0);
    for (size_t i = 0; i < held; ++i) ++counter(ringside_bucket_of(values[i], kBucketBits));
  }
  counter(bucket) += count;
}

void Histogram::merge(const Histogram& other) {
  if (&other == this) return merge(Histogram(other));
  summary_.merge(other.summary_);
  if (!other.has_pages()) {
    for (const uint64_t value : other.words_) store_value(value);
    return;
  }
  other.visit_buckets([this](unsigned bucket, uint64_t count) {
    add_to_bucket(bucket, count);
    return true;
  });
}

bool Histogram::merge(const Summary& summary, unsigned first_bucket,
                      std::span<const uint64_t> counts) {
  if (first_bucket + counts.size() > kBuckets ||
      std::accumulate(counts.begin(), counts.end(), __uint128_t{0}) != summary.count) {
    return false;
  }
  if (summary.count == 0) return true;
  summary_.merge(summary);
  for (unsigned i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) add_to_bucket(first_bucket + i, counts[i]);
  }
  return true;
}

void Histogram::clear() {
  summary_ = {};
  words_.clear();
}

uint64_t Histogram::percentile(double percent) const {
  // The slack keeps 99.9% of 1,000, which computes as 999.0000000000001, at rank 999.
  const double wanted = std::ceil(percent * static_cast<double>(count()) / 100 * (1 - 1e-15));
  if (!(wanted > 1)) return min();
  if (wanted >= static_cast<double>(count())) return max();
  const auto rank = static_cast<uint64_t>(wanted);
  if (!has_pages()) return words_[rank - 1];
  uint64_t seen = 0;
  uint64_t middle = 0;
  visit_buckets([&](unsigned bucket, uint64_t in_bucket) {
    middle = std::midpoint(ringside_bucket_high(bucket, kBucketBits),
                           ringside_bucket_low(bucket, kBucketBits));
    seen += in_bucket;
    return seen < rank;
  });
  return std::min(std::max(middle, min()), max());
}

std::vector<Histogram::Bin> Histogram::bins(unsigned bits) const {
  bits = std::min(bits, kBucketBits);
  std::vector<Bin> bins;
  const auto place = [&](uint64_t value, uint64_t times) {
    if (bins.empty() || value > bins.back().high) {
      const unsigned bin = ringside_bucket_of(value, bits);
      bins.push_back({ringside_bucket_low(bin, bits), ringside_bucket_high(bin, bits), 0});
    }
    bins.back().count += times;
    return true;
  };
  if (has_pages()) {
    visit_buckets([&](unsigned bucket, uint64_t times) {
      return place(ringside_bucket_low(bucket, kBucketBits), times);
    });
  } else {
    for (const uint64_t value : words_) place(value, 1);
  }
  return bins;
}

}  // namespace ringside
