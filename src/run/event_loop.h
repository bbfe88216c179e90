#pragma once

#include <poll.h>

#include "kernel/bpf/aggregator.h"
#include "kernel/counters.h"
#include "kernel/uid_watch.h"
#include "run/clock_follower.h"
#include "run/cpu_budget.h"
#include "run/line_reader.h"
#include "run/output.h"
#include "run/self_report.h"
#include "run/streams/streams.h"
#include "run/task_scanner.h"
#include "run/workload.h"

namespace ringside {

class Serving;

// Feeds the rings to the pipeline until something ends the run, and attends to all that is not an
// event: signals, timers, the workload, hotplug.
class EventLoop {
 public:
  struct Parts {
    const RunOptions& options;
    const Targets& targets;
    const RunClock& clock;
    ClockFollower& stamps;
    PerfSession& session;
    Counters& counters;
    Pipeline& pipeline;
    Signals& signals;
    Output& out;
    Workload* workload;
    Streams& streams;
    Serving* serving;
    Aggregator* aggregator;  // if totals are made in the kernel
  };

  explicit EventLoop(const Parts& parts);

  // The exit status. `before_records` is a time from before the session was opened.
  Result<int> run(Nanos before_records);

 private:
  Result<> start(Nanos before_records);
  void add_new_rings();
  bool step(Nanos now);
  void attach_again(int pid);
  void read_flight_recorder(Nanos horizon);
  void wait(Nanos timeout, bool for_rings);
  Nanos time_to_next_duty(Nanos now) const;
  void attend(Nanos now);
  void attend_to_signals(Nanos now);
  Result<> do_chores(Nanos now);
  Result<> keep_to_budget(Nanos now);
  void push_clock(Nanos now);
  bool targets_gone();
  void drain();

  Parts parts_;
  Pipeline& pipeline_;
  RunReport& report_;
  QueueSource queue_;
  std::optional<TaskScanner> scanner_;
  std::optional<UidWatch> uids_;
  LineReader lines_;
  UsageMeter usage_;
  std::optional<CpuBudget> budget_;
  std::vector<pollfd> watched_;
  size_t rings_added_ = 0;

  Nanos tick_ = 0;
  Nanos start_ = 0;
  Nanos deadline_ = kNever;
  Nanos next_usage_ = kNever;
  Nanos last_chores_ = 0;
  Nanos snapshot_due_ = kNever;
  int64_t wall_offset_ = 0;
  int checks_without_targets_ = 0;
  bool ring_woke_ = false;
  bool wants_rescan_ = false;
  bool stopping_ = false;
  std::optional<int> workload_status_;
};

}  // namespace ringside
