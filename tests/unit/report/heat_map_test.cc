#include "report/heat_map.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace ringside {
namespace {

TEST(HeatMap, PlacesValuesByTimeAndSize) {
  HeatMap map("sleep");
  EXPECT_EQ(map.rows() + map.columns(), 0U);
  map.add(Nanos{12} << 20, 1'900'000, 5);
  map.add(Nanos{10} << 20, 1'100'000);
  EXPECT_EQ(map.start(), Nanos{10} << 20);
  ASSERT_EQ(map.columns(), 3U);
  ASSERT_EQ(map.rows(), 4U);
  EXPECT_EQ(map.row_range(3).low, 1'835'008U);
  EXPECT_EQ(map.count(0, 0), 1U);
  EXPECT_EQ(map.count(1, 1), 0U);
  EXPECT_EQ(map.count(2, 3), 5U);
}

TEST(HeatMap, KeepsEveryCountInItsPlaceAsColumnsMerge) {
  std::mt19937_64 random(1);
  HeatMap map("long run");
  std::multimap<Nanos, uint64_t> added;
  for (Nanos reach = kMillisecond; reach < 86400 * kSecond; reach += reach / 50) {
    const Nanos time = 100'000 * kSecond + random() % reach - reach / 8;
    map.add(time, added.emplace(time, random() % 50)->second);
  }
  EXPECT_LE(map.columns(), HeatMap::kMaxColumns);
  EXPECT_GE(map.columns(), HeatMap::kMaxColumns / 2);
  uint64_t total = 0;
  for (size_t column = 0; column < map.columns(); ++column) {
    const Nanos from = map.start() + column * map.column_width();
    const auto end = added.lower_bound(from + map.column_width());
    for (size_t row = 0; row < map.rows(); ++row) {
      uint64_t expected = 0;
      for (auto at = added.lower_bound(from); at != end; ++at) {
        expected += at->second >= map.row_range(row).low && at->second <= map.row_range(row).high;
      }
      ASSERT_EQ(map.count(column, row), expected);
      total += expected;
    }
  }
  EXPECT_EQ(total, added.size());
}

}  // namespace
}  // namespace ringside
