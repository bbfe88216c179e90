#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "base/text.h"
#include "support/scenario.h"

namespace ringside::testing {

// Times are in milliseconds. 10 is the target `app`; 20 and 30 are `hog` and `cron`.
class WhyStory : public Scenario {
 public:
  using Functions = std::vector<std::string>;
  enum State : uint8_t { kR = 0, kS = 1, kD = 2, kX = 16 };
  static constexpr int64_t kPeriodTimer = static_cast<int64_t>(0xffffffff81000008);

  WhyStory() {
    catalog.add(
        "sched:sched_switch",
        "char prev_comm[16]; int prev_pid; int prev_prio; long prev_state; "
        "char next_comm[16]; int next_pid; int next_prio",
        R"("%s", __print_flags(REC->prev_state, "|", { 1, "S" }, { 2, "D" }, { 16, "X" }))");
    for (const char* name :
         {"sched:sched_wakeup", "sched:sched_wakeup_new", "sched:sched_waking"}) {
      catalog.add(name, "char comm[16]; int pid; int prio; int target_cpu", R"("%d", REC->pid)");
    }
    catalog.add("sched:sched_migrate_task", "int pid; int dest_cpu", R"("%d", REC->pid)");
    catalog.add("timer:hrtimer_expire_entry", "void * hrtimer; void * function", R"("")");
    catalog.add("irq:irq_handler_entry", "int irq; __data_loc char[] name", R"("%d", REC->irq)");
    // The first function that a story names is at kPeriodTimer.
    hit({1, 0, 3}, "sched:sched_waking", {{"pid", 99}}, {"sched_cfs_period_timer"});
    add_task(10, "app", true);
    add_task(20, "hog", false);
    add_task(30, "cron", false);
  }

  void add_task(int tid, const std::string& name, bool is_target, int pid = 0) {
    names_[tid] = name;
    task(tid, name, 0, pid);
    if (is_target) target(tid);
  }
  void swap(Nanos ms, int prev, int state, int next, int cpu = 0, Functions stack = {"schedule"}) {
    hit({ms * kMillisecond, prev, cpu}, "sched:sched_switch",
        {{"prev_comm", names_[prev]},
         {"prev_pid", prev},
         {"prev_state", state},
         {"next_comm", names_[next]},
         {"next_pid", next}},
        std::move(stack));
  }
  // On CPU 0, from `cpu`, and before a switch of the same millisecond.
  void wake(Nanos ms, int tid, int waker, int cpu, int flags = 0, Functions stack = {"wake_up"}) {
    const At at{ms * kMillisecond - (cpu != 0 ? 1 : 0), waker, cpu};
    hit(at, "sched:sched_waking", {{"pid", tid}, {"common_flags", flags}}, std::move(stack));
    hit(at, "sched:sched_wakeup", {{"pid", tid}});
  }
  void refill(Nanos ms, int running, int64_t timer) {
    hit({ms * kMillisecond, running, 0}, "timer:hrtimer_expire_entry",
        {{"function", kPeriodTimer}, {"hrtimer", timer}});
  }

  std::string told(Nanos end_ms, Functions words = {}) {
    end = end_ms * kMillisecond;
    words.insert(words.begin(), "why");
    outcome = run(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }
  // The line of one JSON table.
  std::string table(Nanos end_ms, const std::string& name) {
    return lines_with(told(end_ms, {"--json"}), fmt::format(R"("name":"{}")", name)).at(0);
  }

  Outcome outcome;

 private:
  std::map<int, std::string> names_;
};

#define EXPECT_TOLD(text, part) EXPECT_NE((text).find(part), std::string::npos) << (text)

}  // namespace ringside::testing
