#include <gtest/gtest.h>

#include "support/scenario.h"

namespace ringside::testing {
namespace {

TEST(Profile, ThanKeepsWhatFollowsTheThresholdInEachSecond) {
  Scenario s;
  s.task(5, "app");
  const auto samples = [&](Nanos start, int cpu, Nanos count, const char* function) {
    for (Nanos i = 0; i < count; ++i) {
      s.hit({start + i * 10 * kMillisecond, 5, cpu}, "profile", {}, {function});
    }
  };
  samples(0, 0, 60, "busy");
  samples(0, 1, 24, "light");
  samples(2 * kSecond, 0, 26, "again");
  const auto outcome = s.run({"profile", "-F", "100", "--than", "25", "--flame-graph", ""});
  EXPECT_EQ(outcome.out, "app;again 2\napp;busy 36\n");
  EXPECT_EQ(outcome.err, "ringside: 110 events, 0 lost, 72 below --than\n");
}

TEST(Profile, EachIntervalIsReportedAloneAndSoIsTheLast) {
  Scenario s;
  s.task(5, "app");
  s.hit({1, 5}, "profile", {}, {"leaf", "root"});
  s.hit({kSecond - 1, 5}, "profile", {}, {"leaf", "root"});
  s.hit({kSecond, 5}, "profile", {}, {"other", "root"});
  EXPECT_EQ(s.run({"profile", "-i", "1s", "--flame-graph="}).out,
            "app;root;leaf 2\napp;root;other 1\n");
  EXPECT_EQ(lines_with(s.run({"profile", "-i", "1s"}).out, "profile: ").size(), 2U);
  EXPECT_EQ(lines_with(s.run({"profile"}).out, "cpu-clock").size(), 0U);
  EXPECT_EQ(lines_with(s.run({"profile", "-v"}).out, "cpu-clock").size(), 3U);
}

TEST(Profile, MemoryFollowsDistinctStacksNotTime) {
  Scenario s;
  s.task(5, "app");
  for (Nanos i = 0; i < 20000; ++i) {
    s.hit({i * kMillisecond, 5}, "profile", {}, {i % 3 != 0 ? "left" : "right", "root"});
  }
  EXPECT_LE(s.run({"profile"}).late_allocations, 8U);  // the time slices merge once
}

}  // namespace
}  // namespace ringside::testing
