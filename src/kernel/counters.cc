#include "kernel/counters.h"

#include <algorithm>
#include <cerrno>

#include "event/reading.h"
#include "kernel/cpus.h"
#include "kernel/janitor.h"
#include "kernel/perf_attr.h"

namespace ringside {

Counters::~Counters() {
  // As for sampled events: a janitor takes the wait for each tracepoint's last close.
  constexpr size_t kFewTallies = 3;
  if (tallies_.size() <= kFewTallies) return;
  std::vector<int> anchors;
  for (Tally& tally : tallies_) {
    tally.counters.clear();
    anchors.push_back(tally.anchor.fd());
  }
  Result<Janitor> closer = Janitor::start(std::move(anchors), [] {});
  tallies_.clear();
}

Result<> Counters::open() {
  for (uint32_t index = 0; index < specs_.size(); ++index) {
    const EventSpec& spec = specs_[index];
    if (!spec.is_counted()) continue;
    if (tallies_.empty()) raise_file_limit(0);  // to the hard limit
    tallies_.push_back({index, TRY(open_event(spec, counter_attr(spec), {.pid = 0}))});
  }
  return targets_.has_tasks() ? attach_threads() : follow_hotplug();
}

Result<PerfEvent> Counters::open_event(const EventSpec& spec, const perf_event_attr& attr,
                                       const PerfPlace& place) const {
  const std::string name = spec.schema->full_name();
  Result<PerfEvent> event = PerfEvent::open(attr, place);
  if (!event.ok()) return explain_open_error(event.error().code, name, attr, place);
  if (spec.filter.empty() || event->set_filter(spec.filter)) return event;
  return usage_error(
             "{}: the kernel refuses the filter '{}', and only the kernel sees what it counts",
             name, spec.filter)
      .with_fix(fmt::format("compare fields with constants (`ringside help -e {}` lists them), "
                            "or use top, which takes any expression",
                            name));
}

Result<> Counters::attach(Tally& tally, const PerfPlace& place) {
  const EventSpec& spec = specs_[tally.spec];
  perf_event_attr attr = counter_attr(spec);
  attr.inherit = place.pid >= 0 && targets_.inherit;
  // A thread's runs at once, since a task born during an enable could inherit it as disabled, for
  // good; begin() discounts what that let in. A CPU's may come later, so it waits for its filter.
  const bool on_thread = place.pid >= 0;
  attr.disabled = targets_.traces_workload || !on_thread;
  attr.enable_on_exec = targets_.traces_workload;
  Result<PerfEvent> event = open_event(spec, attr, place);
  if (!event.ok()) {
    const int code = event.error().code;
    if (code == ESRCH || (code == ENODEV && cpu_incarnation(place.cpu) == 0)) return {};
    return event.take_error();
  }
  if (!on_thread) event->enable();
  tally.counters.push_back({event.take(), place});
  return {};
}

// Empty for all of them.
IdList Counters::cpus_of(const EventSpec& spec) const {
  if (spec.cpus.empty()) return targets_.cpus;
  return targets_.cpus.empty() ? spec.cpus : intersect(spec.cpus, targets_.cpus);
}

Result<> Counters::attach_cpu(int cpu) {
  for (Tally& tally : tallies_) {
    const IdList cpus = cpus_of(specs_[tally.spec]);
    if (!cpus.empty() && !contains(cpus, cpu)) continue;
    for (Counter& old : tally.counters) old.retired = old.retired || old.place.cpu == cpu;
    if (targets_.cgroups.empty()) TRY(attach(tally, {.cpu = cpu}));
    for (const Cgroup& cgroup : targets_.cgroups) {
      TRY(attach(tally, {.cpu = cpu, .cgroup_fd = cgroup.directory.get()}));
    }
  }
  return {};
}

Result<> Counters::follow_hotplug() {
  if (tallies_.empty() || targets_.has_tasks()) return {};
  for (const int cpu : TRY(online_cpus())) {
    const uint64_t incarnation = cpu_incarnation(cpu);
    const auto [known, is_new] = incarnations_.try_emplace(cpu, incarnation);
    if (std::exchange(known->second, incarnation) != incarnation || is_new) TRY(attach_cpu(cpu));
  }
  return {};
}

// A thread born meanwhile has inherited counters or has not, and nothing tells which. Closing a
// counter takes its heirs with it, so the whole is tried again until no thread is born.
Result<> Counters::attach_threads() {
  constexpr int kMostAttempts = 8;
  constexpr uint64_t kFilesForOthers = 256;
  if (tallies_.empty()) return {};
  uint64_t each_thread = 0;
  for (const Tally& tally : tallies_) {
    each_thread += std::max<size_t>(cpus_of(specs_[tally.spec]).size(), 1);
  }
  IdList threads = targets_.threads();
  const uint64_t needed = (threads.size() + 1) * each_thread + kFilesForOthers;
  if (const uint64_t limit = raise_file_limit(needed); needed > limit && threads.size() > 1) {
    sample_instead(fmt::format("counters would need {} open files and the limit (ulimit -Hn) is {}",
                               needed, limit));
    return {};
  }
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    for (Tally& tally : tallies_) tally.counters.clear();
    const IdList attached = attempt == 0 ? threads : targets_.threads();
    for (Tally& tally : tallies_) {
      IdList cpus = cpus_of(specs_[tally.spec]);
      if (cpus.empty()) cpus = {-1};
      for (const int tid : attached) {
        for (const int cpu : cpus) TRY(attach(tally, {.pid = tid, .cpu = cpu}));
      }
    }
    threads = targets_.threads();
    const auto is_attached = [&](int tid) { return contains(attached, tid); };
    if (!targets_.inherit || std::all_of(threads.begin(), threads.end(), is_attached)) return {};
  }
  sample_instead("threads are born faster than counters can be attached");
  return {};
}

void Counters::sample_instead(std::string_view reason) {
  messages_.notice("{}, so the events are sampled: that costs more, and gives the same counts",
                   reason);
  for (const Tally& tally : tallies_) {
    EventSpec& spec = specs_[tally.spec];
    spec.read_period = 0;
    // Some of these go to two threads' events. A whole CPU, with no task fields, gives each once.
    if (spec.schema->system == "sched") spec.scope = EventSpec::Scope::kRunningOrNamedTask;
  }
  tallies_.clear();
}

void Counters::begin(Nanos start) {
  for (Tally& tally : tallies_) {
    for (Counter& counter : tally.counters) counter.seen = counter.event.read().count;
    tally.due = start + specs_[tally.spec].read_period;
    next_due_ = std::min(next_due_, tally.due);
  }
}

void Counters::read_due(Nanos now, QueueSource& queue) {
  if (now < next_due_) return;
  next_due_ = kNever;
  for (Tally& tally : tallies_) {
    if (tally.due <= now) {
      const Nanos period = specs_[tally.spec].read_period;
      const Nanos last_end = now - (now - tally.due) % period;
      read(tally, tally.due - 1, last_end - 1, queue);
      tally.due = last_end + period;
    }
    next_due_ = std::min(next_due_, tally.due);
  }
}

void Counters::read_all(Nanos now, QueueSource& queue) {
  read_due(now, queue);
  for (Tally& tally : tallies_) read(tally, now, now, queue);
}

void Counters::read(Tally& tally, Nanos first_end, Nanos last_end, QueueSource& queue) {
  const Nanos taken = clock_.now();
  const auto push = [&](Nanos time, const PerfPlace& place, uint64_t increase) {
    queue.push(make_record(kReadingRecord, ReadingBody{tally.spec, increase, taken},
                           {.tid = place.pid, .time = time, .cpu = place.cpu}));
  };
  push(first_end, {}, 0);
  for (Counter& counter : tally.counters) {
    const uint64_t count = counter.event.read().count;
    if (count > counter.seen) push(last_end, counter.place, count - counter.seen);
    counter.seen = std::max(counter.seen, count);
  }
  std::erase_if(tally.counters, [](const Counter& counter) { return counter.retired; });
}

}  // namespace ringside
