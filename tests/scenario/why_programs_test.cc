#include <gtest/gtest.h>

#include "event/awaited_file.h"
#include "scenario/why_story.h"

namespace ringside::testing {
namespace {

// With the events of the BPF programs.
class ProgramsStory : public WhyStory {
 public:
  ProgramsStory() { catalog.facts["wait-watch "] = ""; }

  void await(Nanos ms, AwaitedKind kind, int flags, const std::string& names, int inode = 7) {
    hit({ms * kMillisecond + 1, 10, 0}, "awaited-file",
        {{"pid", 10},
         {"inode", inode},
         {"kind", kind},
         {"flags", flags},
         {"names_size", static_cast<int64_t>(names.size())},
         {"names", names}});
  }
  // A wait for events from `ms` on, which `waker` ends 4 ms later in a soft interrupt on CPU 1.
  // The program's event, if there is a stack, comes `offset` ns from the tracepoint's.
  void wait_for(Nanos ms, int waker, const Functions& stack, int offset = 1) {
    swap(ms, 10, kS, 0, 0, {"ep_poll"});
    const Nanos time = (ms + 4) * kMillisecond - 10;
    if (!stack.empty() && offset < 0) hit({time - 1, waker, 1}, "waker", {{"pid", 10}}, stack);
    hit({time, waker, 1}, "sched:sched_waking", {{"pid", 10}, {"common_flags", 16}});
    if (!stack.empty() && offset > 0) hit({time + 1, waker, 1}, "waker", {{"pid", 10}}, stack);
    hit({time + 2, waker, 1}, "sched:sched_wakeup", {{"pid", 10}});
    swap(ms + 4, 0, kR, 10);
  }
};

TEST(WhyPrograms, AFileIsNamedByItsComponents) {
  const auto finding = [](AwaitedKind kind, int flags, const std::string& names) {
    ProgramsStory story;
    story.swap(1, 10, WhyStory::kD, 0, 0, {"io_schedule", "ext4_sync_file", "__x64_sys_fsync"});
    story.await(1, kind, flags, names);
    const std::string line = lines_with(story.told(10), " 1. ").at(0);
    return line.substr(line.find("fsync"));
  };
  using namespace std::string_literals;
  EXPECT_EQ(finding(kAwaitedPath, 0, "log\0db\0var\0"s), "fsync of /var/db/log");
  EXPECT_EQ(finding(kAwaitedPath, 0, ""), "fsync of /");
  EXPECT_EQ(finding(kAwaitedPath, kAwaitedCut | kAwaitedDeleted, "a\0b\0"s),
            "fsync of .../b/a (deleted)");
  EXPECT_EQ(finding(kAwaitedPath, 0, "\x1b[2J\0"s), R"(fsync of /\x1b[2J)");
  EXPECT_EQ(finding(kAwaitedSocket, 0, "NETLINK\0"s), "fsync of NETLINK socket:[7]");
}

TEST(WhyPrograms, AFileIsNotGivenToAWaitThatHasNone) {
  ProgramsStory story;
  story.swap(1, 10, WhyStory::kD, 0, 0, {"io_schedule", "handle_mm_fault", "ksys_read"});
  story.await(1, kAwaitedPipe, 0, "");
  EXPECT_TOLD(story.told(10), "app waited in a page fault, in read\n");
}

TEST(WhyPrograms, AWakeupWithNoStackIsToldAsTheLastOfItsWaker) {
  const WhyStory::Functions sent = {"net_rx_action", "do_softirq", "tcp_sendmsg"};
  for (const int offset : {-1, 1}) {
    ProgramsStory story;
    story.wait_for(10, 20, sent, offset);
    story.wait_for(20, 20, {});
    story.wait_for(30, 30, {});
    story.wait_for(200, 20, {});
    std::map<std::string, std::string> counts;
    for (const std::string_view row : split(story.table(210, "blocked_on"), '{')) {
      const size_t count = row.find(R"("count":)");
      if (count == row.npos) continue;
      const std::string_view waker = row.substr(row.find(R"("waker":")") + 9);
      counts[std::string(waker.substr(0, waker.find('"')))] += row.substr(count + 8, 1);
    }
    EXPECT_EQ(counts, (decltype(counts){{"hog", "2"}, {"a soft interrupt", "2"}}));
  }
}

}  // namespace
}  // namespace ringside::testing
