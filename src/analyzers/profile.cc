#include "analysis/sample_events.h"
#include "analysis/sample_filter_options.h"
#include "analysis/selection.h"
#include "analysis/stack_collector.h"
#include "analyzers/analyzers.h"
#include "base/text.h"

namespace ringside {
namespace {

class Profile final : public Analyzer {
 public:
  void declare(OptionSet& options) override {
    options.number("-F, --freq HZ", "Samples a second on each CPU (default 999)", 1, 1'000'000,
                   frequency_);
    options.number("--than PERCENT",
                   "Keep only what runs after a CPU has been this busy within a second", 0, 100,
                   busier_than_);
    stacks_.everywhere = true;
    stacks_.declare(options);
    collector_.declare(options);
    declare_mode_exclusions(options, exclude_);
    options.flag("-G, --exclude-host", "Sample only guests (needs a cycle counter)", exclude_.host);
    options.flag("--exclude-guest", "Sample only the host (needs a cycle counter)", exclude_.guest);
    filters_.declare(options);
  }

  Result<Plan> plan(const Context& context) override {
    context_ = &context;
    const bool cycles = context.catalog.has_cycle_counter();
    TRY(check_exclusions(exclude_, cycles));
    const uint64_t frequency =
        frequency_.value_or(context.catalog.fixed_frequency("profile").value_or(kDefaultFrequency));
    first_kept_ = (frequency * busier_than_.value_or(0) + 99) / 100;
    EventSpec spec{.kind = cycles ? EventSpec::Kind::kCycles : EventSpec::Kind::kCpuClock,
                   .schema = TRY(define_cpu_sample(context.catalog, cycles)),
                   .frequency = frequency,
                   .stack = TRY(stacks_.request()),
                   .exclude = exclude_};
    TRY(filters_.apply_to(spec));
    TRY(collector_.start(context, StackProfile::Unit::kSamples, kSecond / frequency,
                         shows_summary()));
    // As a nested command's rows they would be taken one for one.
    spec.may_thin = !context.nested;
    if (context.profile_windows != nullptr && context.profile_windows->period == 0) {
      served_ = context.profile_windows;
      served_->period = kSecond / frequency;
    }
    return Plan{.events = {spec},
                .streams = context.nested || context.verbosity > 0,
                .prints_every_event = true,
                .has_profile = true};
  }

  void on_event(const Event& event) override {
    const uint64_t weight = sample_weight(event);
    if (first_kept_ > 1 && !is_busy(event, weight)) {
      ++below_threshold_;
      return;
    }
    if (busier_than_) context_->report.incident(0);
    samples_ += weight;
    collector_.add(event, weight);
    if (served_ != nullptr) add_to_windows(event, weight);
    if (context_->nested || (context_->verbosity > 0 && !collector_.writes_to_stdout())) {
      context_->report.event(context_->row(event, !collector_.replaces_printing()));
    }
  }

  void on_interval(const Interval& interval) override {
    if (shows_summary() && !collector_.writes_to_stdout() && collector_.batch().total() > 0) {
      context_->report.profile(collector_.batch(), interval.end);
    }
    collector_.on_interval(interval);
    if (!interval.last) collector_.forget_old_stacks();
  }

  void on_tick(const Interval& so_far) override {
    if (context_->nested || context_->verbosity > 0) return;
    context_->report.progress(fmt::format("profiling: {} s, {}; Ctrl-C ends it",
                                          (so_far.end - so_far.start) / kSecond,
                                          count_of(samples_, "sample")));
  }

  void add_accounts(Accounts& accounts) const override {
    collector_.add_accounts(accounts);
    if (busier_than_) accounts.add("below_threshold", "below --than", below_threshold_);
  }

 private:
  // Off the round numbers, so that it does not fall in step with a program's timers.
  static constexpr uint64_t kDefaultFrequency = 999;

  struct Window {
    Nanos start = 0;
    uint64_t samples = 0;
  };

  bool shows_summary() const { return !context_->nested && !context_->served_only; }

  void add_to_windows(const Event& event, uint64_t weight) {
    for (ProfileWindows::Window& window : served_->open) {
      if (event.time < window.start || event.time >= window.end) continue;
      if (event.stack == StackId::kNone) continue;
      collector_.add_to(window.collected, event, context_->system.comm(event), weight);
    }
  }

  // Counts by thread if threads are the targets, else by CPU.
  bool is_busy(const Event& event, uint64_t weight) {
    if (event.time - last_sweep_ >= kSecond) {
      last_sweep_ = event.time;
      absl::erase_if(windows_,
                     [&](const auto& w) { return w.second.start + kSecond <= event.time; });
    }
    Window& window = windows_[context_->targets_threads() ? event.tid : event.cpu];
    if (window.samples == 0 || event.time >= window.start + kSecond) window = {event.time, 0};
    window.samples += weight;
    return window.samples >= first_kept_;
  }

  std::optional<uint64_t> frequency_;
  std::optional<uint64_t> busier_than_;
  StackSwitches stacks_;
  StackCollector collector_;
  Exclusions exclude_;
  SampleFilterOptions filters_;
  const Context* context_ = nullptr;
  ProfileWindows* served_ = nullptr;
  uint64_t first_kept_ = 0;
  absl::flat_hash_map<int, Window> windows_;
  Nanos last_sweep_ = 0;
  uint64_t samples_ = 0;
  uint64_t below_threshold_ = 0;
};

}  // namespace

const Command kProfileCommand = {
    .name = "profile",
    .summary = "Show where CPU time goes",
    .usage = "[options] [-- workload]",
    .about =
        "Samples call stacks with the cycle counter, or with a timer where there is none, and "
        "shows\n"
        "the hottest functions and call paths. It needs no frame pointers, and no privileges for\n"
        "your own processes. -v prints each sample.",
    .examples = R"(# A command, with a report to share
ringside profile --export build.html -- make -j4
# The container that holds process 4242, for ten seconds
ringside profile --cgroup-of 4242 --duration 10s
# A server, for pprof, with source lines
ringside profile -p redis-server --lines --export redis.pb.gz
# Always on, for Parca, Pyroscope or go tool pprof, within 2% of a CPU
ringside profile -F 97 --listen 9464 --max-cpu 2)",
    .make = make_analyzer<Profile>};

}  // namespace ringside
