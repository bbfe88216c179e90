#pragma once

#include <map>

#include "event/plan.h"
#include "event/queue_source.h"
#include "kernel/clock.h"
#include "kernel/perf_event.h"
#include "kernel/targets.h"

namespace ringside {

// The events of a run that are counted, not sampled. They have no ring: what they gained becomes
// records (event/reading.h). They are never reset or paused, so no count falls between readings.
class Counters {
 public:
  // All of these must outlive this.
  Counters(std::vector<EventSpec>& specs, const Targets& targets, const RunClock& clock,
           Messages& messages)
      : specs_(specs), targets_(targets), clock_(clock), messages_(messages) {}
  Counters(const Counters&) = delete;
  Counters& operator=(const Counters&) = delete;
  ~Counters();

  // Where counters cannot cover each target thread exactly once, this says so and turns the specs
  // into sampled ones. So it comes before the sampled events are opened.
  Result<> open();
  // Counts start here, and so do the periods.
  void begin(Nanos start);

  Nanos next_due() const { return next_due_; }
  // Reads the counters whose period has ended by `now`.
  void read_due(Nanos now, QueueSource& queue);
  // Reads them all, for a report that is to cover the time up to `now`.
  void read_all(Nanos now, QueueSource& queue);

  // The kernel drops a CPU's counters when it goes offline. This opens those that are missing.
  Result<> follow_hotplug();

 private:
  struct Counter {
    PerfEvent event;
    PerfPlace place;
    uint64_t seen = 0;
    bool retired = false;  // is read once more
  };
  // The counters of one spec.
  struct Tally {
    uint32_t spec = 0;
    // Never enabled. Closing a tracepoint's last event is slow, so this keeps retries quick.
    PerfEvent anchor;
    std::vector<Counter> counters;
    Nanos due = kNever;
  };

  Result<PerfEvent> open_event(const EventSpec& spec, const perf_event_attr& attr,
                               const PerfPlace& place) const;
  Result<> attach(Tally& tally, const PerfPlace& place);
  Result<> attach_cpu(int cpu);
  Result<> attach_threads();
  IdList cpus_of(const EventSpec& spec) const;
  void sample_instead(std::string_view reason);
  void read(Tally& tally, Nanos first_end, Nanos last_end, QueueSource& queue);

  std::vector<EventSpec>& specs_;
  const Targets& targets_;
  const RunClock& clock_;
  Messages& messages_;
  std::vector<Tally> tallies_;
  std::map<int, uint64_t> incarnations_;  // of the CPUs, when their counters were opened
  Nanos next_due_ = kNever;
};

}  // namespace ringside
