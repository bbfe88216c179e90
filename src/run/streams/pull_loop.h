#pragma once

#include "event/queue_source.h"
#include "kernel/clock.h"
#include "run/clock_follower.h"
#include "run/cpu_budget.h"
#include "run/output.h"
#include "run/self_report.h"
#include "run/streams/streams.h"
#include "run/workload.h"

namespace ringside {

class Serving;

// The loop of a run whose events are all pulled. It opens no perf event, so it needs no privileges.
class PullLoop {
 public:
  struct Parts {
    const RunClock& clock;
    ClockFollower& stamps;
    Streams& streams;
    Pipeline& pipeline;
    Signals& signals;
    Output& out;
    Workload* workload;  // it only says how long to run
    Serving* serving;
  };

  explicit PullLoop(const Parts& parts);

  // The exit status.
  Result<int> run();

 private:
  void begin(Nanos start);
  bool step();
  void tell_stamp_clock(Nanos time);
  void tell_wall_time(Nanos time);
  void wait(Nanos timeout);
  void attend();
  void finish();

  Parts parts_;
  const RunOptions& options_;
  Pipeline& pipeline_;
  Puller& puller_;
  QueueSource queue_;
  UsageMeter usage_;
  std::optional<CpuBudget> budget_;
  Result<> health_;

  // On this machine's clock.
  Nanos launched_ = 0;
  Nanos stop_time_ = kNever;
  Nanos next_usage_ = kNever;
  Nanos next_tick_ = 0;
  // On the events'.
  std::optional<Nanos> start_;
  Nanos deadline_ = kNever;
  Nanos merged_at_tick_ = 0;

  int64_t wall_offset_ = 0;
  bool only_files_ = false;
  bool stopping_ = false;
  std::optional<int> workload_status_;
};

}  // namespace ringside
