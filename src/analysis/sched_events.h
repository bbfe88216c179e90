#pragma once

#include "analysis/analyzer.h"
#include "analysis/kernel_totals.h"
#include "analysis/sched_tracker.h"

namespace ringside {

// The letters of sched_switch's prev_state. Their bits have moved between kernels.
class StateLetters {
 public:
  // From the pairs such as { 0x01, "S" } in the event's print format.
  static Result<StateLetters> parse(std::string_view format);

  // 'R' if no bit has a letter: the others only say that the task was preempted.
  char of(uint64_t state) const {
    const uint64_t bits = state & lettered_;
    return bits == 0 ? 'R' : by_bit_[static_cast<size_t>(__builtin_ctzll(bits))];
  }

 private:
  uint64_t lettered_ = 0;
  std::array<char, 64> by_bit_{};
};

// The scheduler's tracepoints: how to ask for them and read them, and which threads matter.
//
// They have no kernel filter. One on ids would miss threads born later, and one on names or states
// would hide the event that ends a span, and so stretch it to the next.
class SchedEvents {
 public:
  // They come first in their plan.
  enum Slot : uint8_t { kSwitch, kWakeup, kWakeupNew };
  enum class Needs : uint8_t { kSwitches, kWakeupsToo };

  // --filter COMM,...
  void declare_name_filter(OptionSet& options);
  Result<Plan> plan(const Context& context, Needs needs);
  // KernelTotals::choose(), with what the names and the targets add.
  Result<> offer_to_kernel(KernelTotals& kernel, TotalsRequest request, std::string_view obstacle,
                           Plan& plan) const;

  int tid(const Event& event, SchedRole role) const {
    return static_cast<int>(fields(event, role).tid->integer(event.payload));
  }
  std::string_view name(const Event& event, SchedRole role) const {
    return fields(event, role).name->text(event.payload);
  }
  int priority(const Event& event, SchedRole role) const {
    return static_cast<int>(fields(event, role).priority->integer(event.payload));
  }

  // Whether a tracked thread's span, which this event ends, passes the targets, -C and --filter.
  bool selects(const Event& event, SchedRole role, int tid, int cpu) const {
    return tid != awaits_exec_ && (context_->cpus.empty() || contains(context_->cpus, cpu)) &&
           (globs_.empty() || matches(name(event, role)));
  }
  // Null if it is unknown, as every task is where the fields hold another namespace's ids.
  const Task* task(int tid) const {
    const System& system = context_->system;
    return system.in_nested_pid_namespace ? nullptr : system.tasks.find(tid);
  }
  // With the tid, this tells a thread from an earlier one with its id.
  Nanos born(int tid) const {
    const Task* known = task(tid);
    return known != nullptr ? known->born : 0;
  }

  // Gives the event to the tracker, which then follows the targets alone.
  template <typename Note, typename Visit>
  void feed(const Event& event, SchedTracker<Note>& tracker, Visit&& visit) {
    const Tasks& tasks = context_->system.tasks;
    // One that has left may come back, and what it did meanwhile was not seen.
    if (std::exchange(departures_, tasks.departures()) != tasks.departures()) tracker.forget_all();
    const auto followed = [&](SchedRole role) {
      const int id = tid(event, role);
      if (event.in_gap) [[unlikely]] {
        tracker.forget(id);
        return 0;
      }
      if (id == 0 || tasks.rules().everyone_is_target) return id;
      if (!tasks.is_followed(id)) return 0;
      if (!tasks.is_target(id)) [[unlikely]] {
        awaits_exec_ = id;
      } else if (id == awaits_exec_) [[unlikely]] {
        awaits_exec_ = 0;
      }
      return id;
    };
    const SchedMoment at{event.time, event.cpu};
    if (event.slot == kSwitch) {
      const char letter = letters_.of(static_cast<uint64_t>(state_->integer(event.payload)));
      const int prev = followed(SchedRole::kLeaves);
      tracker.on_switch(at, prev, letter, followed(SchedRole::kArrives), visit);
    } else if (const int woken = followed(SchedRole::kWoken)) {
      const auto current = static_cast<int>(current_->integer(event.payload));
      tracker.on_wakeup(at, woken, event.slot == kWakeupNew, current, visit);
    }
  }

  template <typename Note>
  void add_accounts(const SchedTracker<Note>& tracker, const KernelTotals& kernel,
                    Accounts& accounts) const {
    uint64_t unmatched = kernel.tally().unmatched_starts + tracker.unmatched(SchedState::kRunning);
    if (needs_ == Needs::kWakeupsToo) {
      unmatched +=
          tracker.unmatched(SchedState::kRunnable) + tracker.unmatched(SchedState::kBlocked);
    }
    accounts.add("unmatched", "unmatched", unmatched);
    accounts.add("threads_dropped", "events of threads beyond the limit",
                 tracker.dropped() + kernel.tally().threads_dropped);
    kernel.add_accounts(accounts);
  }

 private:
  struct TaskFields {
    const Field* tid = nullptr;
    const Field* name = nullptr;
    const Field* priority = nullptr;
  };

  const TaskFields& fields(const Event& event, SchedRole role) const {
    return fields_[role == SchedRole::kWoken ? event.slot + 1 : static_cast<size_t>(role)];
  }
  bool matches(std::string_view name) const;

  const Context* context_ = nullptr;
  Needs needs_ = Needs::kSwitches;
  std::vector<std::string> globs_;
  std::vector<TaskFields> fields_;  // prev, next, and then one for each kind of wakeup
  const Field* state_ = nullptr;
  const Field* current_ = nullptr;
  StateLetters letters_;
  uint64_t departures_ = 0;
  int awaits_exec_ = 0;  // the workload, while it is followed but no target yet
};

}  // namespace ringside
