#pragma once

#include <vector>

#include "analysis/sched_events.h"

namespace ringside::why {

// The events that `why` asks for, and their fields.
//
// Whole CPUs give bare switches and wakeups, which cost little. Stacks come from second
// subscriptions to the same tracepoints, which only the targets, or wakeups of them, set off.
struct Events {
  enum class Role : uint8_t {
    kSwitch,
    kWakeup,
    kBirth,
    kWaking,
    kWakingStack,
    kSwitchStack,
    kMigration,
    kSample,
    kTimer,
    kInterrupt,
    // The rest are about descriptors.
    kClose,
    kDuplicate,
    kOpen,
    kOpened,
    kExec,
  };
  struct Slot {
    Role role;
    const Field* first = nullptr;
    const Field* second = nullptr;
    bool has_user_stack = false;
  };

  Result<Plan> plan(const Context& context, uint64_t frequency);

  SchedEvents scheduler;
  StateLetters letters;
  std::vector<Slot> slots;  // by Event::slot
  bool sees_closes = false;
};

}  // namespace ringside::why
