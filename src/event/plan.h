#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/duration.h"
#include "base/id_list.h"
#include "event/schema.h"

// What an analyzer asks of the engine, as plain data.
namespace ringside {

struct StackRequest {
  bool kernel = false;
  bool user = false;
  uint32_t max_depth = 0;  // 0: no limit of the user's

  bool wanted() const { return kernel || user; }
};

struct Exclusions {
  bool user = false;
  bool kernel = false;
  bool host = false;
  bool guest = false;
};

struct EventSpec {
  enum class Kind {
    kTracepoint,  // probes too
    kCycles,
    kCpuClock,
    kPageFaults,
    kCommand,  // the rows of a nested command
  };

  // Which hits belong to the run's targets. All but the first watch whole CPUs.
  enum class Scope {
    kRunningTask,
    kNamedTask,  // one of `task_fields` holds the id of a target, or of a workload before its exec
    kRunningOrNamedTask,
    kEveryTask,  // the analyzer decides, with Tasks::is_target()
  };

  Kind kind = Kind::kTracepoint;
  const Schema* schema = nullptr;  // owned by the catalog; null for kCommand
  uint64_t frequency = 0;          // kCycles and kCpuClock: samples a second
  std::vector<std::string> command_line;
  bool joins_stream = true;  // kCommand: else it runs alongside and reports for itself

  std::string filter;
  bool filter_in_user_space = false;  // do not offer it to the kernel
  IdList cpus;                        // empty: those of the run
  bool on_every_cpu = false;          // whatever -C says: the analyzer applies Context::cpus
  Scope scope = Scope::kRunningTask;
  std::vector<const Field*> task_fields;
  StackRequest stack;
  Exclusions exclude;
  bool names_ip = false;  // for Stacks::name_ip(), even without a stack
  // If not 0, the event is counted and read this often. Where the targets defeat counters, samples
  // come instead, each worth its Event::period.
  Nanos read_period = 0;

  bool is_counted() const { return read_period > 0; }
  bool needs_mappings() const { return stack.user || names_ip; }
  bool undoes_others = false;  // a missed hit invents a result, so narrowing it is warned of
};

struct Plan {
  std::vector<EventSpec> events;  // Event::slot is an index into this
  Nanos default_interval = 0;     // when -i is not given; 0: report at the end only
  uint64_t default_limit = 0;     // when -N is not given
  bool overwrite = false;         // keep the newest records, and read them at intervals
  bool needs_order = false;       // so --no-order is refused
  bool streams = true;  // it may print as events come, so they must not wait long in a ring
  bool wants_uids = false;
  bool prints_every_event = false;  // so -vv need not
  bool has_tables = false;          // for --export
  bool has_profile = false;
  bool has_histograms = false;  // for --hist
  bool full_screen = false;     // on a terminal, each table takes the place of the last
};

}  // namespace ringside
