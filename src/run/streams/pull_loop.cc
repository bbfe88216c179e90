#include "run/streams/pull_loop.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "run/serving.h"

namespace ringside {

PullLoop::PullLoop(const Parts& parts)
    : parts_(parts),
      options_(parts.pipeline.invocation().run),
      pipeline_(parts.pipeline),
      puller_(*parts.streams.puller()),
      usage_(parts.clock.now()) {}

Result<int> PullLoop::run() {
  RunReport& report = pipeline_.report();
  report.renderer().set_terminal(parts_.out.terminal());
  pipeline_.add_source(queue_);
  TRY(parts_.streams.add_sources(parts_.stamps.line()));
  launched_ = parts_.clock.now();
  only_files_ = std::ranges::all_of(
      puller_.endpoints(), [](const Endpoint& each) { return each.kind == Endpoint::Kind::kFile; });
  if (only_files_ && parts_.workload != nullptr) {
    return usage_error("a run that pulls only files ends with them").with_fix("drop the workload");
  }
  if (only_files_ && parts_.serving != nullptr) {
    return usage_error("a run that pulls only files ends before anyone can scrape it")
        .with_fix("drop --listen");
  }
  if (options_.cpu_budget) budget_.emplace(*options_.cpu_budget, 1, report);
  if (options_.duration && !only_files_) stop_time_ = launched_ + *options_.duration;
  if (options_.usage_period) next_usage_ = launched_ + *options_.usage_period;
  if (parts_.workload != nullptr) TRY(parts_.workload->release());

  for (Nanos last_wait = 0; !stopping_;) {
    parts_.streams.service();
    if (!step()) {
      if (puller_.has_ended()) break;
      report.flush();
      wait(std::min(parts_.streams.time_to_next_duty(), 20 * kMillisecond));
    } else if (const Nanos now = parts_.clock.now(); now - last_wait > kMillisecond) {
      wait(0);
      last_wait = now;
    }
    attend();
  }
  finish();
  TRY(std::move(health_));
  if (report.failure()) return *report.failure();
  if (std::optional<Error> error = parts_.streams.failure()) return *error;
  return workload_status_.value_or(0);
}

void PullLoop::begin(Nanos start) {
  start_ = start;
  if (options_.duration) {
    deadline_ =
        puller_.is_on_local_clock() ? std::max(stop_time_, start + 1) : start + *options_.duration;
  }
  pipeline_.set_deadline(deadline_);
  pipeline_.begin(start);
  tell_wall_time(start);
  if (parts_.stamps.is_wanted()) tell_stamp_clock(start);
}

// True if there is more to do right now.
bool PullLoop::step() {
  const Nanos now = parts_.clock.now();
  if (!start_) {
    const std::optional<Nanos> start =
        puller_.find_start(now - launched_ > options_.streams.patience());
    if (!start) return false;
    begin(*start);
  }
  const Nanos furthest = puller_.furthest();
  const Nanos merged = pipeline_.merger().watermark();
  if (puller_.is_on_local_clock()) puller_.warn_of_foreign_times(now);
  tell_wall_time(std::max(merged, *start_));
  // Old stamps come back from times unchanged only if the line stays as it is.
  if (parts_.stamps.is_wanted() && !only_files_ && parts_.stamps.check(now)) {
    tell_stamp_clock(std::max(merged, *start_));
  }
  // With no clock of its own, the run is as far as its furthest peer.
  if (pipeline_.step(puller_.is_on_local_clock() ? now : furthest)) return true;
  return !puller_.is_on_local_clock() &&
         (puller_.furthest() != furthest || pipeline_.merger().watermark() != merged);
}

void PullLoop::tell_stamp_clock(Nanos time) {
  pipeline_.apply(Record(parts_.stamps.record(time).data()), nullptr);
}

void PullLoop::tell_wall_time(Nanos time) {
  ClockBody clock{parts_.clock.offset_to(CLOCK_REALTIME), parts_.clock.offset_to(CLOCK_MONOTONIC)};
  if (!puller_.is_on_local_clock()) clock = puller_.wall_clock().value_or(clock);
  const auto step =
      static_cast<Nanos>(clock.wall_minus_run_clock) - static_cast<Nanos>(wall_offset_);
  if (step + kMillisecond < 2 * kMillisecond) return;
  wall_offset_ = clock.wall_minus_run_clock;
  const RecordBytes record = make_record(kClockRecord, clock, {.time = time});
  pipeline_.apply(Record(record.data()), nullptr);
}

void PullLoop::wait(Nanos timeout) {
  std::array<pollfd, 4> watched = {
      {{parts_.signals.fd(), POLLIN},
       {parts_.workload != nullptr ? parts_.workload->exit_fd() : -1, POLLIN},
       {parts_.out.fd(), 0},
       {parts_.streams.fd(), POLLIN}}};
  const auto& [signals, workload, output, links] = watched;
  const timespec time{0, static_cast<long>(timeout)};
  if (::ppoll(watched.data(), watched.size(), &time, nullptr) <= 0) return;
  if (signals.revents != 0) parts_.signals.collect();
  if (workload.revents != 0 && !parts_.signals.stop_requested()) {
    workload_status_ = parts_.workload->read_status();
  }
  if ((output.revents & POLLERR) != 0) parts_.out.note_reader_gone();
}

void PullLoop::attend() {
  RunReport& report = pipeline_.report();
  Signals& signals = parts_.signals;
  const Nanos now = parts_.clock.now();
  const Nanos merged = pipeline_.merger().watermark();
  if (parts_.serving != nullptr) parts_.serving->attend(now);
  const bool reopens = signals.take(SIGUSR1);
  if (reopens && options_.output) {
    const Result<> reopened = parts_.out.open(*options_.output);
    if (!reopened.ok()) report.warn("{}; going on with the old file", reopened.error().cause);
  }
  if (signals.take(SIGUSR2) || reopens) {
    print_bookkeeping(merged, pipeline_);
    report.incident(0);
  }
  if (signals.take(SIGWINCH)) report.renderer().set_terminal(parts_.out.terminal());
  if (now >= next_usage_) {
    usage_.print(now, report.renderer());
    next_usage_ = now + *options_.usage_period;
  }
  if (start_ && now >= next_tick_) {
    next_tick_ = now + 200 * kMillisecond;
    if (std::exchange(merged_at_tick_, merged) == merged) pipeline_.idle();
    if (budget_) health_ = budget_->check(now, read_clock(CLOCK_PROCESS_CPUTIME_ID));
    const Interval so_far{*start_, std::max(merged, *start_)};
    pipeline_.stages().for_each([&](Analyzer& analyzer) { analyzer.on_tick(so_far); });
  }
  stopping_ = now >= stop_time_ || merged >= deadline_ || pipeline_.done() || workload_status_ ||
              signals.stop_requested() || parts_.out.broken() || report.failure() ||
              parts_.streams.has_failed() || !health_.ok();
}

void PullLoop::finish() {
  const Nanos now = std::min(parts_.clock.now(), stop_time_);
  if (parts_.workload != nullptr) parts_.workload->terminate();
  if (!start_) {
    begin(puller_.find_start(true).value_or(launched_));
  }
  const bool on_local_clock = puller_.is_on_local_clock();
  const auto end = [&] {
    return std::clamp(on_local_clock ? now : puller_.furthest() + 1, *start_ + 1, deadline_);
  };
  if (on_local_clock) pipeline_.close_at(end());
  parts_.streams.finish_pulling(end() - 1, false);
  while (!on_local_clock && !parts_.signals.out_of_patience() && step()) continue;
  pipeline_.close_at(end());
  while (!pipeline_.drained()) {
    if (parts_.out.broken() || parts_.signals.out_of_patience()) pipeline_.give_up();
    pipeline_.step(kNever);
  }
  if (parts_.out.reader_gone()) pipeline_.report().mute();
  pipeline_.finish(end());
}

}  // namespace ringside
