#include "analysis/heat_map_output.h"
#include "analysis/kvm/exit_table.h"
#include "analysis/kvm/exit_tracker.h"
#include "analysis/kvm/kvm_events.h"
#include "analysis/pairs/pair_printer.h"
#include "analyzers/analyzers.h"

namespace ringside {
namespace {

class KvmExit final : public Analyzer {
 public:
  void declare(OptionSet& options) override {
    options.text("--filter FILTER", "Only the exits that pass this filter on kvm:kvm_exit",
                 filter_);
    instances_.declare(options);
    options.duration("--than D", "Print the exits that take longer, other than halts", 1, 0,
                     pairs_.than);
    options.text("--heatmap NAME", "Write each exit's time and length to NAME.lat",
                 pairs_.heat_map);
  }

  Result<Plan> plan(const Context& context) override {
    context_ = &context;
    instances_.start(context);
    const Schema* exit = TRY(find_kvm_event(context.catalog, "kvm:kvm_exit"));
    const Schema* entry = TRY(find_kvm_event(context.catalog, "kvm:kvm_entry"));
    TRY(tracker_.start(context.system, *exit, *entry,
                       {.keeps_copies = pairs_.than.has_value(),
                        .sees_every_exit = !filter_ && context.cpus.empty()}));
    heat_map_ = TRY(HeatMapOutput::open(context, pairs_.heat_map, "", "kvm_exit => kvm_entry"));
    printer_.emplace(context, pairs_, std::vector<std::string>(2));
    return Plan{.events = {{.schema = exit, .filter = filter_.value_or("")},
                           {.schema = entry, .on_every_cpu = true}},
                .needs_order = true,
                .streams = pairs_.than.has_value(),
                .has_tables = true,
                .has_histograms = true};
  }

  void on_event(const Event& event) override {
    if (event.slot == kExitSlot) return tracker_.on_exit(event);
    const KvmExitTracker::Exit* exit = tracker_.on_entry(event);
    if (exit == nullptr) return;
    const Nanos latency = event.time - exit->time;
    const int instance = instances_.key(0, exit->cpu, event.tid).instance;
    if (KvmExitTable::Cell* cell = table_.cell({exit->isa, exit->reason, instance})) {
      cell->latencies.add(latency);
      if (KvmExitTable::is_guest_kernel(exit->guest_address)) cell->from_guest_kernel += latency;
      if (instances_.by_thread()) cell->name = TaskName(context_->system.comm(event));
    }
    heat_map_.add(exit->time, latency);
    if (latency > pairs_.than.value_or(kNever) && !KvmExitTable::is_halt(exit->isa, exit->reason)) {
      context_->report.incident();
      printer_->print(exit->copy, &event, event.time, static_cast<uint32_t>(event.tid), event.tid);
    }
  }

  void on_gap(const Gap& /*gap*/) override { tracker_.void_all(); }

  void on_interval(const Interval& interval) override {
    table_.print(context_->report, "kvm-exit", instances_, interval.end);
  }

  void add_accounts(Accounts& accounts) const override {
    tracker_.add_accounts(accounts);
    table_.add_accounts(accounts);
  }

 private:
  static constexpr uint32_t kExitSlot = 0;

  std::optional<std::string> filter_;
  Instances instances_;
  PairOptions pairs_;
  const Context* context_ = nullptr;
  KvmExitTracker tracker_;
  KvmExitTable table_;
  HeatMapOutput heat_map_;
  std::optional<PairPrinter> printer_;
};

}  // namespace

const Command kKvmExitCommand = {
    .name = "kvm-exit",
    .summary = "Time the exits of virtual machines, by reason",
    .usage = "[options] [-- workload]",
    .about =
        "Measures from each kvm_exit to its thread's next kvm_entry, largest total first. %gsys\n"
        "is the share of that time for exits from a 64-bit guest's kernel.",
    .examples = R"(# Why the guests of this host stop, each second
ringside kvm-exit -i 1000
# One VM's vCPUs, and each exit of over 1 ms that is not a halt
ringside kvm-exit -p 4242 --perins --than 1ms
# How long EPT violations take
ringside kvm-exit --filter 'exit_reason==48' --hist --duration 10s)",
    .make = make_analyzer<KvmExit>};

}  // namespace ringside
