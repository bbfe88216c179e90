#include "base/histogram.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/interner.h"

namespace ringside {
namespace {

TEST(Buckets, CoverEveryValueOnce) {
  for (const unsigned bits : {0U, 2U, 6U}) {
    uint64_t next = 0;
    for (unsigned bucket = 0; bucket < RINGSIDE_BUCKET_COUNT(bits); ++bucket) {
      const uint64_t high = ringside_bucket_high(bucket, bits);
      ASSERT_EQ(ringside_bucket_low(bucket, bits), next);
      ASSERT_EQ(ringside_bucket_of(next, bits), bucket);
      ASSERT_EQ(ringside_bucket_of(high, bits), bucket);
      ASSERT_LE(high - next, next >> bits);
      next = high + 1;
    }
    EXPECT_EQ(next, 0U);
  }
}

TEST(Histogram, FewValuesAreExactAndSmall) {
  Histogram histogram;
  EXPECT_EQ(histogram.percentile(50) + histogram.min() + histogram.allocated_bytes(), 0U);
  for (const uint64_t value : {30'000'001U, 10'001U, 5U, 20'003U}) histogram.add(value);
  EXPECT_EQ(histogram.percentile(50), 10'001U);
  EXPECT_EQ(histogram.percentile(51), 20'003U);
  EXPECT_EQ(histogram.percentile(99), 30'000'001U);
  EXPECT_EQ(histogram.summary().mean(), 7'507'503U);
  EXPECT_LE(histogram.allocated_bytes(), 32U);

  histogram.clear();
  for (uint64_t i = 0; i < 1000; ++i) histogram.add(1'100'000 + i);
  EXPECT_LE(histogram.allocated_bytes(), 576U);
  EXPECT_EQ(histogram.bins(2), (std::vector<Histogram::Bin>{{1'048'576, 1'310'719, 1000}}));
}

TEST(Histogram, MergedPercentilesAreWithinTheStatedError) {
  std::mt19937_64 random(1);
  for (const size_t count : {1U, 20U, 32U, 33U, 70U, 5000U}) {
    std::vector<uint64_t> values;
    Histogram whole;
    Histogram parts[3];
    for (size_t i = 0; i < count; ++i) {
      values.push_back(random() >> (random() % 64));
      whole.add(values.back());
      parts[i % 100 == 0 ? 0 : 1 + i % 2].add(values.back());
    }
    parts[1].merge(parts[2]);
    parts[0].merge(parts[1]);
    std::sort(values.begin(), values.end());
    EXPECT_EQ(parts[0].bins(), whole.bins());
    EXPECT_EQ(parts[0].summary().mean(), whole.summary().mean());
    EXPECT_EQ(parts[0].percentile(0), values.front());
    EXPECT_EQ(parts[0].percentile(100), values.back());
    for (size_t tenths = 1; tenths < 1000; ++tenths) {
      const uint64_t truth = values[(tenths * count + 999) / 1000 - 1];
      const uint64_t found = parts[0].percentile(static_cast<double>(tenths) / 10);
      ASSERT_LE(std::max(found, truth) - std::min(found, truth), truth / 128) << tenths;
    }
  }
}

TEST(Histogram, KeepsASumPast64Bits) {
  Histogram histogram;
  histogram.add(UINT64_MAX);
  histogram.merge(histogram);
  EXPECT_EQ(histogram.summary().sum_carries, 1U);
  EXPECT_EQ(histogram.summary().mean(), UINT64_MAX);
}

TEST(Histogram, TakesBucketsCountedElsewhere) {
  Histogram histogram;
  histogram.add(11);
  const uint64_t counts[] = {3, 0, 1};
  EXPECT_FALSE(histogram.merge({.count = 5}, 10, counts));
  EXPECT_FALSE(histogram.merge({.count = 4}, 3775, counts));
  EXPECT_TRUE(histogram.merge({.count = 4, .sum = 42, .min = 10, .max = 12}, 10, counts));
  EXPECT_EQ(histogram.sum(), 53U);
  EXPECT_EQ(histogram.bins(), (std::vector<Histogram::Bin>{{10, 10, 3}, {11, 11, 1}, {12, 12, 1}}));
}

TEST(Interner, GivesDenseIdsAndStableText) {
  Interner names;
  EXPECT_EQ(names.intern(""), Interner::kEmpty);
  const std::string_view first = names.text(names.intern(std::string("first")));
  for (int pass = 0; pass < 2; ++pass) {
    for (uint32_t i = 0; i < 10000; ++i) ASSERT_EQ(names.intern(std::to_string(i)), i + 3);
  }
  EXPECT_EQ(first, "first");
  EXPECT_EQ(names.text(10002), "9999");
}

TEST(Interner, CountsWhatPassesEitherLimit) {
  Interner names(2, 8);
  EXPECT_EQ(names.intern("abc"), 2U);
  EXPECT_EQ(names.intern("too long"), Interner::kOverflow);
  EXPECT_EQ(names.intern("d"), 3U);
  EXPECT_EQ(names.text(names.intern("e")), Interner::kOverflowText);
  EXPECT_EQ(names.intern("abc"), 2U);
  names.clear();
  EXPECT_EQ(names.intern("too long"), 2U);
  EXPECT_EQ(names.overflowed(), 2U);
}

}  // namespace
}  // namespace ringside
