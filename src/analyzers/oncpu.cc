#include <iterator>
#include <map>

#include "analysis/heat_map_output.h"
#include "analysis/sample_filter_options.h"
#include "analysis/sched_events.h"
#include "analysis/selection.h"
#include "analyzers/analyzers.h"
#include "base/interner.h"

namespace ringside {
namespace {

// The time that each thread, or each name, had on each CPU.
class CpuShares {
 public:
  struct Key {
    Nanos born = 0;
    int tid = 0;  // or the id of the name
    int cpu = 0;
  };
  struct Form {
    bool by_thread = false;  // a line for each thread, not for each CPU
    bool only_names = false;
    bool detail = false;
  };

  Form form;

  void add(Key key, std::string_view name, Nanos length, bool by_switch) {
    Share* share = share_of(key, name, 1);
    if (share == nullptr) return;
    share->slices.add(length);
    share->switches += by_switch ? 1 : 0;
  }

  void add(Key key, const Totals& totals) {
    Share* share = share_of(key, text_of(totals.name), totals.summary.count);
    if (share == nullptr) return;
    totals.add_to(share->slices);
    share->switches += totals.summary.count;
  }

  void report(Report& report, Nanos time) {
    if (shares_.empty()) return;
    shares_.sort([&](const Entry& a, const Entry& b) {
      return std::tuple(line_of(a), b.cell.slices.sum(), a.key.tid, a.key.born, a.key.cpu) <
             std::tuple(line_of(b), a.cell.slices.sum(), b.key.tid, b.key.born, b.key.cpu);
    });
    report.table(as_lines(time));
    report.table(as_rows(time));
    shares_.clear();
    names_.clear();
  }

  uint64_t dropped() const { return shares_.total_dropped(); }

 private:
  static constexpr size_t kMostRows = 200'000;

  struct Share {
    Histogram slices;
    uint64_t switches = 0;
    TaskName name;

    void clear() {
      slices.clear();
      switches = 0;
    }
  };
  using Entry = Aggregate<Key, Share>::Entry;

  Share* share_of(Key key, std::string_view name, uint64_t slices) {
    if (form.only_names) key = {0, static_cast<int>(names_.intern(name)), key.cpu};
    Share* share = shares_.find_or_add(key, slices);
    if (share == nullptr) return nullptr;
    share->name = TaskName(form.only_names ? names_.text(static_cast<uint32_t>(key.tid)) : name);
    return share;
  }

  std::pair<int, Nanos> line_of(const Entry& entry) const {
    if (form.by_thread) return {entry.key.tid, entry.key.born};
    return {entry.key.cpu, 0};
  }

  std::string figures(const Share& share, bool with_longest) const {
    const auto ms = [](Nanos time) { return static_cast<double>(time) / kMillisecond; };
    std::string text = fmt::format("{:.1f}ms", ms(share.slices.sum()));
    if (form.detail) text += fmt::format("/{}", share.switches);
    if (form.detail && with_longest) text += fmt::format("/{:.1f}ms", ms(share.slices.max()));
    return text;
  }

  std::string label(const Entry& entry) const {
    if (form.by_thread) return std::to_string(entry.key.cpu);
    if (form.only_names) return std::string(entry.cell.name.view());
    return fmt::format("{}:{}", entry.cell.name.view(), entry.key.tid);
  }

  Table as_lines(Nanos time) const {
    Table table{.name = "oncpu",
                .time = time,
                .layout = Table::Layout::kPlain,
                .shown = ShownIn::kText,
                .dropped = shares_.dropped(),
                .limit = shares_.limit()};
    const auto add_column = [&](std::string heading, bool names_row) {
      table.columns.push_back({.heading = std::move(heading),
                               .align = TableColumn::Align::kLeft,
                               .names_row = names_row});
    };
    if (form.by_thread && !form.only_names) add_column("THREAD", true);
    add_column(form.by_thread ? "COMM" : "CPU", true);
    add_column(form.detail ? "SUM(ms/sws)" : "SUM(ms)", false);
    const std::string each = form.by_thread ? "CPUS" : form.only_names ? "COMM" : "COMM:TID";
    add_column(each + (form.detail ? "(ms/sws/max_ms)" : "(ms)"), false);

    for (auto first = shares_.begin(), entry = first; first != shares_.end(); first = entry) {
      Share sum;
      std::string parts;
      for (; entry != shares_.end() && line_of(*entry) == line_of(*first); ++entry) {
        sum.slices.merge(entry->cell.slices);
        sum.switches += entry->cell.switches;
        fmt::format_to(std::back_inserter(parts), "{}{}({})", parts.empty() ? "" : " ",
                       label(*entry), figures(entry->cell, true));
      }
      TableRow& row = table.add_row();
      if (!form.by_thread) row.add(fmt::format("{:03}", first->key.cpu));
      if (form.by_thread && !form.only_names) row.add(first->key.tid);
      if (form.by_thread) row.add(first->cell.name.view());
      row.add(figures(sum, false)).add(parts).set_histogram(sum.slices);
    }
    return table;
  }

  Table as_rows(Nanos time) const {
    Table table{.name = "oncpu", .time = time, .shown = ShownIn::kJson};
    table.columns.push_back({.key = "cpu", .heading = "cpu"});
    if (!form.only_names) table.columns.push_back({.key = "tid", .heading = "thread"});
    table.columns.push_back({.key = "comm", .heading = "comm", .align = TableColumn::Align::kLeft});
    add_latency_columns(table, LatencyText::kPercentiles);
    table.columns.push_back({.key = "switches", .heading = "switches"});
    shares_.supply(table, [this](const Entry& entry, TableRow& row) {
      row.add(entry.key.cpu);
      if (!form.only_names) row.add(entry.key.tid);
      add_latency_cells(row.add(entry.cell.name.view()), entry.cell.slices);
      row.add(entry.cell.switches);
    });
    return table;
  }

  Aggregate<Key, Share> shares_{kMostRows};
  Interner names_{kMostRows};
};

class OnCpu final : public Analyzer {
 public:
  void declare(OptionSet& options) override {
    options.flag("--detail", "Add the number of switches and the longest slice",
                 shares_.form.detail);
    options.flag("--only-comm", "Merge threads with the same name", shares_.form.only_names);
    options.ids("--prio LIST", "Only these kernel priorities: 0-99 are real-time, 120 is nice 0",
                priorities_);
    options.text("--filter EXPR", "Only slices whose sched_switch at each end passes this",
                 filter_text_);
  }

  Result<Plan> plan(const Context& context) override {
    context_ = &context;
    if (context.nested) {
      return usage_error("oncpu has tables, but no events for another command")
          .with_fix("nest task-state, or select sched:sched_switch");
    }
    TRY(check_priorities(priorities_));
    shares_.form.by_thread = context.targets_threads();
    Plan plan = TRY(events_.plan(context, SchedEvents::Needs::kSwitches));
    if (filter_text_) filter_ = TRY(compile_for(*plan.events[0].schema, *filter_text_, context));
    // A cgroup's member may have joined it at any time.
    knows_openings_ = !filter_ && context.targets != TargetKind::kCgroups;
    heat_map_ = TRY(HeatMapOutput::open(context, {}, {}, "Slices on a CPU"));
    plan.default_interval = kSecond;
    plan.has_tables = plan.has_histograms = true;
    TRY(events_.offer_to_kernel(
        kernel_,
        {.program = "slices", .per_thread = true, .per_cpu = true, .priorities = priorities_},
        filter_ ? "--filter" : "", plan));
    return plan;
  }

  void on_totals(Record record) override {
    if (const std::optional<Totals> totals = kernel_.read(record)) {
      shares_.add({events_.born(totals->tid), totals->tid, totals->cpu}, *totals);
      heat_map_.add(*totals);
    }
    const auto slice = record.type() == kSliceRecord ? record.body<LongSlice>() : std::nullopt;
    if (!slice) return;
    if (slice->end == 0) {
      if (std::exchange(holders_time_, record.time()) != record.time()) holders_.clear();
      holders_[slice->cpu] = *slice;
      return;
    }
    credit({events_.born(slice->tid), slice->tid, slice->cpu}, text_of(slice->name), slice->start,
           slice->end, true);
    heat_map_.add(record.time(), slice->end - slice->start);
  }

  void on_event(const Event& event) override {
    if (kernel_.active()) return;
    const bool passes = !filter_ || filter_->evaluate(event).value_or(0) != 0;
    Opening* opening = knows_openings_ ? first_switch_on(event.cpu) : nullptr;
    events_.feed(event, tracker_, [&](SchedRole role, int tid, const SchedSpan& ended, auto& now) {
      const bool wanted =
          passes && (priorities_.empty() || contains(priorities_, events_.priority(event, role)));
      any_switch_passed_ = any_switch_passed_ || wanted;
      if (role == SchedRole::kArrives) {
        now.note = {wanted, TaskName(events_.name(event, role))};
        return;
      }
      if (!events_.selects(event, role, tid, event.cpu)) return;
      const CpuShares::Key key{events_.born(tid), tid, event.cpu};
      if (ended.state == SchedState::kRunning && now.note.wanted && passes) {
        credit(key, events_.name(event, role), ended.start, ended.end, true);
        any_slice_passed_ = true;
        heat_map_.add(ended.end, ended.length());
      } else if (opening != nullptr && wanted && key.born == 0) {
        *opening = {key, TaskName(events_.name(event, role)), event.time};
      }
    });
  }

  void on_gap(const Gap& /*gap*/) override {
    tracker_.forget_all();
    knows_openings_ = false;
  }

  void on_interval(const Interval& interval) override {
    for (auto& [cpu, opening] : openings_) {
      credit(opening.key, opening.name.view(), interval.start, std::exchange(opening.end, 0), true);
    }
    if (holders_time_ + 1 != interval.end) holders_.clear();
    for (const auto& [cpu, slice] : holders_) {
      const Tasks& tasks = context_->system.tasks;
      if (context_->targets == TargetKind::kWorkload && !tasks.is_target(slice.tid)) continue;
      const Task* task = tasks.find(slice.tid);
      const std::string_view name =
          task != nullptr && task->named ? task->name.view() : text_of(slice.name);
      credit({events_.born(slice.tid), slice.tid, cpu}, name, slice.start, interval.end, false);
    }
    // Whether a slice passes the filter is not known until it ends.
    if (!filter_) {
      tracker_.for_each_running([&](int tid, const auto& thread) {
        if (!thread.note.wanted || !context_->system.tasks.is_target(tid)) return;
        const Task* task = events_.task(tid);
        const TaskName& name = task != nullptr && task->named ? task->name : thread.note.name;
        credit({events_.born(tid), tid, thread.cpu}, name.view(), thread.since, interval.end,
               false);
      });
      credited_until_ = interval.end;
    }
    shares_.report(context_->report, interval.end);
    if (interval.last && filter_ && any_switch_passed_ && !any_slice_passed_) {
      context_->report.notice(
          "switches passed --filter, but never those at both ends of a slice; name both sides, "
          "as in 'prev_comm==\"a\" || next_comm==\"a\"'");
    }
  }

  void add_accounts(Accounts& accounts) const override {
    events_.add_accounts(tracker_, kernel_, accounts);
    accounts.add("keys_dropped", "keys dropped", shares_.dropped());
  }
  std::string status() const override { return fmt::format("{} threads", tracker_.size()); }

 private:
  struct Slice {
    bool wanted = false;
    TaskName name;
    void clear() { wanted = false; }
  };
  // The thread that leaves at a CPU's first switch has been there since the run began.
  struct Opening {
    CpuShares::Key key;
    TaskName name;
    Nanos end = 0;
  };

  Opening* first_switch_on(int cpu) {
    const auto [entry, is_first] = openings_.try_emplace(cpu);
    return is_first ? &entry->second : nullptr;
  }

  void credit(CpuShares::Key key, std::string_view name, Nanos start, Nanos end, bool by_switch) {
    start = std::max(start, credited_until_);
    if (end > start) shares_.add(key, name, end - start, by_switch);
  }

  IdList priorities_;
  std::optional<std::string> filter_text_;
  const Context* context_ = nullptr;
  std::optional<Expression> filter_;
  SchedEvents events_;
  SchedTracker<Slice> tracker_;
  absl::flat_hash_map<int, Opening> openings_;  // by CPU
  KernelTotals kernel_;
  std::map<int, LongSlice> holders_;  // by CPU, at an edge of the kernel's snapshots
  Nanos holders_time_ = 0;
  bool knows_openings_ = false;
  bool any_switch_passed_ = false;
  bool any_slice_passed_ = false;
  Nanos credited_until_ = 0;
  CpuShares shares_;
  HeatMapOutput heat_map_;
};

}  // namespace

const Command kOnCpuCommand = {
    .name = "oncpu",
    .summary = "Show who ran on each CPU, or where each thread ran",
    .usage = "[options] [-- workload]",
    .about =
        "Adds up the time between context switches, each second. There is a line for each CPU\n"
        "with the threads that ran there, or with -p, -t or a workload, a line for each thread\n"
        "with its CPUs. Idle time is left out.",
    .examples = R"(# Who shares CPU 3, how often, and for how long at a stretch?
ringside oncpu -C 3 --detail
# Where a server's threads run
ringside oncpu -p redis-server
# Real-time tasks, by name
ringside oncpu --prio 0-99 --only-comm
# One program's slices
ringside oncpu --filter 'prev_comm=="nginx" || next_comm=="nginx"')",
    .make = make_analyzer<OnCpu>};

}  // namespace ringside
