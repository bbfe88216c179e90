#include "analysis/heap_calls.h"
#include "analyzers/analyzers.h"
#include "base/text.h"

namespace ringside {
namespace {

class Leaks final : public Analyzer {
 public:
  void declare(OptionSet& options) override {
    options.number("--top N", "Print this many stacks (10); --json and --export have all", 1,
                   UINT32_MAX, top_);
    report_.declare(options);
  }

  Result<Plan> plan(const Context& context) override {
    context_ = &context;
    if (context.targets == TargetKind::kWholeMachine) {
      return usage_error("leaks needs a target")
          .with_fix("add -p PID, --cgroups PATH or -- COMMAND; for the kernel, use kmemleak");
    }
    Plan plan{.has_tables = true, .has_profile = true, .reports_levels = true};
    for (const ProbeName& name : {allocator_calls(), allocator_steps(), allocator_returns()}) {
      const Schema* schema = TRY(context.catalog.probe(name));
      fields_.push_back({TRY(schema->require("step")), TRY(schema->require("block")),
                         TRY(schema->require("count")), TRY(schema->require("size")),
                         TRY(schema->require("stack_pointer")), TRY(schema->require("caller"))});
      plan.events.push_back({.schema = schema});
    }
    plan.events.front().stack.user = true;
    plan.events.push_back({.schema = TRY(context.catalog.find("sched:sched_process_exec"))});
    TRY(report_.start(context, true, true));
    return plan;
  }

  void on_event(const Event& event) override {
    if (event.slot == fields_.size()) return calls_.on_exec(event);
    const auto value = [&](size_t field) {
      return static_cast<uint64_t>(fields_[event.slot][field]->integer(event.payload));
    };
    calls_.on_step(
        event,
        {static_cast<AllocatorStep>(value(0)), value(1), value(2), value(3), value(4), value(5)},
        context_->system);
  }

  void on_gap(const Gap& /*gap*/) override {
    calls_.on_gap();
    report_.forget();
  }

  void on_interval(const Interval& interval) override {
    const LeakReport::Findings findings = report_.gather(interval.end);
    const LeakReport::Counts& counts = report_.counts();
    std::vector<LeakReport::Line> lines = {
        {fmt::format("Not freed: {}, from {} ({}, {})", describe(findings.total),
                     count_of(findings.groups.size(), "stack"),
                     count_of(counts.allocations, "allocation"), count_of(counts.frees, "free"))}};
    report_.add_caveats(lines);
    lines.emplace_back();

    BlockAmount rest;
    const size_t shown = std::min<size_t>(findings.groups.size(), top_.value_or(10));
    for (size_t index = 0; index < findings.groups.size(); ++index) {
      const LeakReport::Group& group = findings.groups[index];
      if (index >= shown) {
        rest += group.amount;
        continue;
      }
      const Nanos age = interval.end - std::min(interval.end, group.oldest);
      lines.push_back({fmt::format("{}, up to {:.3f} s old, by {}", describe(group.amount),
                                   static_cast<double>(age) / kSecond, group.comms),
                       group.stack});
    }
    if (rest.blocks > 0) {
      lines.push_back({fmt::format("... and {} from {}; --top shows more", describe(rest),
                                   count_of(findings.groups.size() - shown, "other stack"))});
    }
    report_.publish(interval, findings, lines);
    if (interval.last && counts.allocations + counts.skipped == 0) {
      context_->report.notice(
          "no allocation was seen: the targets made none, or run an allocator that was not found "
          "at the start (-v lists those that were)");
    }
  }

  void add_accounts(Accounts& accounts) const override {
    accounts.add("calls_unresolved", "calls with no known result", calls_.unresolved());
    report_.add_accounts(accounts);
  }
  std::string status() const override { return report_.status(); }

 private:
  static std::string describe(const BlockAmount& amount) {
    return count_of(amount.bytes, "byte") + " in " + count_of(amount.blocks, "block");
  }

  std::optional<uint64_t> top_;
  LeakReport report_;
  HeapCalls calls_{report_};
  const Context* context_ = nullptr;
  std::vector<std::array<const Field*, 6>> fields_;  // of each probe, in the order of HeapStep
};

}  // namespace

const Command kLeaksCommand = {
    .name = "leaks",
    .summary = "Show which stacks hold heap memory that was never freed",
    .usage = "[options] -p PID | --cgroups PATH | -- workload",
    .about =
        "Finds the targets' allocator (glibc, jemalloc or tcmalloc) and follows malloc, calloc,\n"
        "realloc, the aligned forms, new, delete and free. Reports the blocks that were allocated\n"
        "during the run and are still live, by stack, largest first, at each -i and at the end.\n"
        "Each call costs the target several microseconds.",
    .examples = R"(# What a command has not freed when it exits
ringside leaks -- sort /etc/services
# What a server has held for over a minute, every ten seconds
ringside leaks -p redis-server --than 1m -i 10s
# A flame graph of the bytes that a server gains in a minute
ringside leaks -p redis-server --duration 1m --export leaks.html)",
    .make = make_analyzer<Leaks>};

}  // namespace ringside
