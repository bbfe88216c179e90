#include <gtest/gtest.h>

#include "support/scenario.h"

namespace ringside::testing {
namespace {

constexpr const char* kGenerate = "signal:signal_generate";

std::vector<std::string> signal_stories(Scenario& s, const std::vector<std::string>& words) {
  std::vector<std::string> stories = lines_with(s.run(words).out, " | ");
  for (std::string& line : stories) line.erase(0, line.find(" | ") + 3);
  return stories;
}

TEST(Signal, NamesASenderThatHasExitedWithItsUidAndParents) {
  Scenario s;
  s.task(1, "init");
  s.task(10, "cron", 1);
  s.task(20, "server", 1);
  s.task(21, "bystander", 1);
  s.target(20);
  s.fork({1, 10}, 11);
  s.rename({2, 11}, "sh", true);
  s.set_uid({3, 11}, 1000);
  s.fork({4, 11}, 12);
  s.exit({5, 11});
  s.rename({6, 12}, "kill", true);
  s.hit({7, 12, 1}, kGenerate, {{"sig", 9}, {"pid", 20}, {"comm", "server"}});
  s.hit({8, 20, 1}, kGenerate, {{"sig", 9}, {"pid", 21}, {"comm", "bystander"}});
  s.exit({9, 12});
  EXPECT_EQ(signal_stories(s, {"signal"}),
            std::vector<std::string>{"SIGKILL to server(20), delivered, from kill(12) uid 1000 < "
                                     "sh(11) < cron(10) < init(1)"});
  EXPECT_NE(
      s.run({"signal", "--json"})
          .out.find(R"("signal":"SIGKILL","result":"delivered","target_pid":20,)"
                    R"("target_comm":"server","origin":"process","sender_pid":12,)"
                    R"("sender_comm":"kill","sender_uid":1000,"sender_parents":[)"
                    R"({"pid":11,"comm":"sh"},{"pid":10,"comm":"cron"},{"pid":1,"comm":"init"}]})"),
      std::string::npos);
}

TEST(Signal, BlamesNeitherBystandersNorReusedPids) {
  Scenario s;
  s.task(1, "init");
  s.fork({1, 1}, 30);
  s.fork({2, 30}, 31);
  s.exit({3, 30});
  s.fork({4, 1}, 30);
  s.hit({5, 31}, kGenerate, {{"sig", 15}, {"pid", 9}, {"comm", "a\"b"}, {"result", 1}});
  s.hit({6, 31}, kGenerate, {{"sig", 14}, {"pid", 9}, {"comm", "a\"b"}, {"common_flags", 9}});
  s.hit({7, 1}, kGenerate, {{"sig", 11}, {"pid", 1}, {"comm", "a\"c"}, {"code", 1}});
  s.hit({8, 1}, kGenerate, {{"sig", 2}, {"pid", 1}, {"comm", "other"}});
  EXPECT_EQ(signal_stories(s, {"signal", "--filter", "a\"*"}),
            (std::vector<std::string>{
                "SIGTERM to a\"b(9), ignored, from init(31) uid 0",
                "SIGALRM to a\"b(9), delivered, from the kernel, in an interrupt",
                "SIGSEGV to a\"c(1), delivered, from the kernel, running init(1) uid 0"}));
}

}  // namespace
}  // namespace ringside::testing
