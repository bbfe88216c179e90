#include "analysis/why/events.h"

#include "analysis/sample_events.h"

namespace ringside::why {

Result<Plan> Events::plan(const Context& context, uint64_t frequency) {
  using Scope = EventSpec::Scope;
  Plan plan = TRY(scheduler.plan(context, SchedEvents::Needs::kWakeupsToo));
  EventSpec& switches = plan.events[SchedEvents::kSwitch];
  switches.scope = Scope::kEveryTask;
  letters = TRY(StateLetters::parse(switches.schema->format));
  slots.push_back({Role::kSwitch, TRY(switches.schema->require("prev_state"))});
  for (const auto& [slot, role] : {std::pair(SchedEvents::kWakeup, Role::kWakeup),
                                   std::pair(SchedEvents::kWakeupNew, Role::kBirth)}) {
    const Schema& schema = *plan.events[slot].schema;
    slots.push_back({role, TRY(schema.require("pid")), TRY(schema.require("target_cpu"))});
  }

  const auto add = [&](Role role, std::string_view name, std::string_view first,
                       std::string_view second, EventSpec spec) -> Result<> {
    spec.schema = TRY(context.catalog.find(name));
    const Slot slot{role, TRY(spec.schema->require(first)), TRY(spec.schema->require(second)),
                    spec.stack.user};
    if (spec.scope == Scope::kNamedTask) spec.task_fields = {slot.first};
    slots.push_back(slot);
    plan.events.push_back(std::move(spec));
    return {};
  };
  constexpr StackRequest kWhole{.kernel = true, .user = true};
  TRY(add(Role::kWaking, "sched:sched_waking", "pid", "common_flags",
          {.scope = Scope::kNamedTask}));
  TRY(add(Role::kWakingStack, "sched:sched_waking", "pid", "common_flags",
          {.filter = "pid > 0",
           .scope = Scope::kNamedTask,
           .stack = {.kernel = true},
           .names_first_targets = true}));
  // Not in an interrupt: a server wakes its clients in one, with every reply.
  TRY(add(Role::kWakingStack, "sched:sched_waking", "pid", "common_flags",
          {.filter = "!(common_flags & 24)", .stack = kWhole, .may_come_twice = true}));
  TRY(add(Role::kSwitchStack, "sched:sched_switch", "prev_pid", "prev_state",
          {.filter = "prev_pid > 0", .stack = kWhole, .reads_registers = true}));
  TRY(add(Role::kMigration, "sched:sched_migrate_task", "pid", "dest_cpu",
          {.scope = Scope::kNamedTask}));
  TRY(add(Role::kTimer, "timer:hrtimer_expire_entry", "function", "hrtimer",
          {.scope = Scope::kEveryTask}));
  TRY(add(Role::kInterrupt, "irq:irq_handler_entry", "name", "irq", {.scope = Scope::kEveryTask}));

  slots.push_back({Role::kSample});
  plan.events.push_back({.kind = EventSpec::Kind::kCpuClock,
                         .schema = TRY(define_cpu_sample(context.catalog, false)),
                         .frequency = frequency,
                         .stack = kWhole});

  // A kernel can lack these, and the newer ones more often. Without the first, no file is named.
  sees_closes = add(Role::kClose, "syscalls:sys_enter_close", "fd", "fd", {}).ok();
  if (sees_closes) {
    std::ignore = add(Role::kDuplicate, "syscalls:sys_enter_dup2", "newfd", "oldfd", {});
    std::ignore = add(Role::kDuplicate, "syscalls:sys_enter_dup3", "newfd", "oldfd", {});
    std::ignore = add(Role::kClose, "syscalls:sys_enter_close_range", "fd", "max_fd", {});
    std::ignore = add(Role::kExec, "sched:sched_process_exec", "pid", "old_pid", {});
    // Only recent kernels copy the path into the event.
    if (add(Role::kOpen, "syscalls:sys_enter_openat", "__filename_val", "dfd", {}).ok()) {
      std::ignore = add(Role::kOpened, "syscalls:sys_exit_openat", "ret", "ret", {});
    }
  }
  return plan;
}

}  // namespace ringside::why
