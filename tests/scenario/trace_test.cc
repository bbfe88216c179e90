#include <gtest/gtest.h>

#include "base/text.h"
#include "support/scenario.h"

namespace ringside::testing {
namespace {

using Words = std::vector<std::string>;

// The task name of each event, in order.
Words comms_of(Scenario& scenario) {
  Words comms;
  const std::string out = scenario.run({"trace", "-e", "demo:tick"}).out;
  for (const std::string& line : lines_with(out, "demo:tick")) {
    comms.emplace_back(split_words(line)[2]);
  }
  return comms;
}

TEST(Trace, PrintsTheColumnsInTimeOrder) {
  Scenario s;
  s.task(7, "demo");
  s.hit({2'000'001'500, 7, 1}, "demo:tick",
        {{"n", -2}, {"common_flags", 0x2d}, {"common_preempt_count", 3}});
  s.hit({1'000'000'499, 0, 12}, "demo:tock", {{"n", 1}, {"text", "hello"}});
  const auto outcome = s.run({"trace", "-e", "demo:tick/ /alias=T/", "-e", "demo:to*"});
  EXPECT_EQ(outcome.out,
            "1970-01-01 00:00:01.000000         swapper/12      0 .... [012] 1.000000: demo:tock: "
            "n=1 hello\n"
            "1970-01-01 00:00:02.000001               demo      7 dNh3 [001] 2.000002: T: n=-2\n");
  EXPECT_EQ(outcome.err, "ringside: 2 events, 0 lost\n");
}

TEST(Trace, WritesJsonLines) {
  Scenario s;
  s.catalog.add("demo:all", "void * where; unsigned long big; int pair[2]; char name[4]", R"("")");
  s.task(7, "a");
  s.task(8, "b\"\n\xff", 0, 7);
  s.hit({5, 8, 1}, "demo:all",
        {{"where", 0x4011}, {"big", -1}, {"pair", std::vector<int64_t>{1, -2}}, {"name", "full"}},
        {"leaf"});
  s.gap(1, 6, 9, 3);
  EXPECT_EQ(
      s.run({"trace", "-e", "demo:all", "-g", "--json"}).out,
      R"({"type":"event","event":"demo:all","time_ns":5,"cpu":1,"pid":7,"tid":8,"comm":"b\"\n�",)"
      R"("fields":{"where":"0x4011","big":18446744073709551615,"pair":[1,-2],"name":"full"},)"
      R"("stack":[{"address":"0xffffffff81000008","symbol":"leaf","offset":8,)"
      R"("object":"[kernel.kallsyms]"}]})"
      "\n"
      R"({"type":"lost","count":3,"from_ns":6,"to_ns":9,"cpu":1})"
      "\n"
      R"({"type":"summary","events":1,"lost":3,"late":0,"throttled":0,"stacks_cut":0,)"
      R"("frames_unnamed":0,"stacks_dropped":0})"
      "\n");
}

TEST(Trace, NamesFollowForkExecRenameExitAndReuse) {
  Scenario s;
  s.task(1, "init");
  s.task(2, "shell");
  s.fork({10, 2, 0}, 50);
  s.hit({11, 50, 1}, "demo:tick");
  s.rename({12, 2, 0}, "renamed");
  s.hit({13, 50, 1}, "demo:tick");
  s.rename({14, 50, 1}, "make", true);
  s.hit({15, 50, 0}, "demo:tick");
  s.exit({16, 50, 0});
  s.hit({17, 50, 0}, "demo:tick");
  s.hit({18, -1, 0}, "demo:tick", {{"common_pid", 50}});
  s.fork({19, 1, 1}, 50);
  s.hit({20, 50, 0}, "demo:tick");
  s.hit({21, 2, 1}, "demo:tick");
  s.hit({22, 99, 1}, "demo:tick");
  EXPECT_EQ(comms_of(s),
            (Words{"shell", "shell", "make", "make", "make", "init", "renamed", "<...>"}));
}

TEST(Trace, TargetsCoverChildrenUntilThePidIsReused) {
  Scenario s;
  s.task(1, "other");
  s.task(2, "target");
  s.target(2);
  s.fork({10, 2}, 3, 2);
  s.fork({11, 3}, 4);
  for (const int tid : {1, 2, 3, 4}) s.hit({12, tid}, "demo:tick");
  s.exit({13, 4});
  s.fork({14, 1}, 4);
  s.hit({15, 4}, "demo:tick");
  EXPECT_EQ(comms_of(s), Words(3, "target"));
  EXPECT_EQ(s.run({"trace", "-e", "demo:tick", "--no-inherit"}).err,
            "ringside: 1 events, 0 lost\n");
}

TEST(Trace, AThreadThatCallsExecStaysATarget) {
  Scenario s;
  s.task(2, "main");
  s.task(3, "worker", 0, 2);
  s.target(3);
  s.exit({10, 2});
  s.rename({11, 2}, "new", true);
  s.hit({12, 2}, "demo:tick");
  EXPECT_EQ(comms_of(s), Words{"new"});
}

TEST(Trace, FiltersActionsAndLimitsApplyInThatOrder) {
  Scenario s;
  for (int n = 0; n < 10; ++n) s.hit({Nanos(n + 1), 5}, "demo:tick", {{"n", n}});
  const auto outcome =
      s.run({"trace", "-e", R"(demo:tick/n%2==0/exec=printf("> %d\n",8/n)/)", "-N", "3"});
  EXPECT_EQ(lines_with(outcome.out, "demo:tick").size(), 3U);
  EXPECT_EQ(lines_with(outcome.out, "> ").size(), 5U);  // the unknown name "<...> " too
  EXPECT_NE(outcome.out.find("n=2\n> 4\n"), std::string::npos);
  EXPECT_EQ(outcome.err, "ringside: 3 events, 0 lost, 1 divisions by zero\n");
}

TEST(Trace, EventTextReachesTheShellOnlyAsAnArgument) {
  Scenario s;
  s.task(5, "$(reboot)");
  s.hit({1, 5}, "demo:tick");
  const auto outcome =
      s.run({"trace", "-e", R"(demo:tick//exec=system("echo %s",comm_get(_pid))/)"});
  ASSERT_EQ(outcome.shell_commands.size(), 1U);
  EXPECT_EQ(outcome.shell_commands[0][0].find("reboot"), std::string::npos);
  EXPECT_EQ(outcome.shell_commands[0][1], "$(reboot)");
}

TEST(Trace, LossLinesAreThinnedButTheTotalIsWhole) {
  Scenario s;
  s.gap(0, 10, 20, 5);
  s.gap(1, 30, 40, 6);
  s.gap(0, 2 * kSecond, 3 * kSecond, 7);
  EXPECT_EQ(s.run({"trace", "-e", "demo:tick", "-q"}).err,
            "1970-01-01 00:00:00.000000 trace: lost 5 events (5)\n"
            "1970-01-01 00:00:02.000000 trace: lost 13 events (18)\n"
            "ringside: 0 events, 18 lost\n");
  EXPECT_EQ(Scenario().run({"trace", "-e", "demo:tick", "-q"}).err, "");
}

TEST(Trace, TheSamplingLimitAveragesOverTheListedCpus) {
  Scenario s;
  for (Nanos i = 0; i < 300; ++i) {
    s.hit({i * kMillisecond, 5, 0}, "demo:tick");
    if (i >= 100 || i % 2 == 0) s.hit({i * kMillisecond, 5, 1}, "demo:tick");
    s.hit({i * kMillisecond, 5, 2}, "demo:tick");
  }
  const auto outcome = s.run({"trace", "-e", "demo:tick", "-i", "100", "--perfeval-cpus", "0-1,5",
                              "--sampling-limit", "900"});
  EXPECT_EQ(lines_with(outcome.out, "perfeval"),
            (Words{"1970-01-01 00:00:00.100000 perfeval: 2500 events/s in all, 1500 on those "
                   "listed, 750 on each",
                   "1970-01-01 00:00:00.200000 perfeval: 3000 events/s in all, 2000 on those "
                   "listed, 1000 on each"}));
  EXPECT_EQ(outcome.err,
            "ringside: ending the run: 1000 events a second exceed --sampling-limit 900\n"
            "ringside: 550 events, 0 lost\n");
}

TEST(Trace, NestedSamplesJoinTheStream) {
  Scenario s;
  s.task(5, "a");
  s.hit({1000, 5}, "demo:tick");
  s.hit({2000, 5, 1}, "profile", {{"period", 77}}, {"spin"});
  s.hit({3000, 5}, "demo:tick");
  const Words lines = lines_with(s.run({"trace", "-e", "demo:tick,profile/-F 500 -m 8/"}).out, "");
  ASSERT_EQ(lines.size(), 4U);
  EXPECT_EQ(lines[1],
            "1970-01-01 00:00:00.000002                a      5 [001] 0.000002: profile: 77 ns "
            "cpu-clock");
  EXPECT_EQ(lines[2], "    ffffffff81000008 spin+0x8 ([kernel.kallsyms])");
}

TEST(Trace, AllocatesNothingInTheSteadyState) {
  Scenario s;
  s.task(5, "one");
  s.task(6, "another");
  for (int i = 0; i < 8000; ++i) {
    s.hit({Nanos(i) * 1000 + 1'000'000, 5 + i % 2, i % 3}, i % 5 != 0 ? "demo:tick" : "demo:tock",
          {{"n", i}}, {"leaf", i % 7 != 0 ? "left" : "right"});
  }
  for (const char* option : {"-q", "--json", "-g"}) {
    const auto outcome = s.run({"trace", "-e", "demo:*/n%11/", option});
    EXPECT_GT(outcome.out.size(), 500'000U);
    EXPECT_EQ(outcome.late_allocations, 0U) << option;
  }
}

TEST(Expr, ShowsFiveResults) {
  Scenario s;
  for (int n = 0; n < 9; ++n) s.hit({Nanos(n + 1), 5}, "demo:tick", {{"n", n}});
  EXPECT_EQ(lines_with(s.run({"expr", "-e", "demo:tick", "n * 8"}).out, "result"),
            (Words{"result: 0x0", "result: 0x8", "result: 0x10", "result: 0x18", "result: 0x20"}));
  EXPECT_EQ(
      lines_with(s.run({"expr", "-e", "demo:tick", "--json", "--", "-n"}).out, "\"result\":-4}")
          .size(),
      1U);
}

}  // namespace
}  // namespace ringside::testing
