#include "analysis/aggregate.h"
#include "analysis/instances.h"
#include "analysis/selection.h"
#include "analyzers/analyzers.h"
#include "event/reading.h"

namespace ringside {
namespace {

class Stat final : public Analyzer {
 public:
  void declare(OptionSet& options) override {
    options.selectors("-e, --event SELECTOR", "Events to count; repeatable", selectors_);
    options.duration("--period D", "Split each interval into buckets this long", 1, kMillisecond,
                     bucket_width_);
    instances_.declare(options);
  }

  Result<Plan> plan(const Context& context) override {
    context_ = &context;
    instances_.start(context);
    const Nanos interval = TRY(choose_interval());
    period_ = bucket_width_.value_or(interval);
    buckets_ = interval / period_;
    rows_ = Rows(std::min(kMostRows, kMostCells / buckets_));
    Plan plan{.default_interval = interval, .has_tables = true};
    for (Selected& selected : TRY(select_events(selectors_, {}, context))) {
      if (selected.spec.stack.wanted()) {
        return usage_error("{}: a counter has no stack", selected.selector.source)
            .with_fix("drop the attribute, or use top with --flame-graph");
      }
      slots_.push_back(slot_for(selected));
      selected.spec.joins_stream = false;
      selected.spec.read_period = period_;
      plan.events.push_back(std::move(selected.spec));
    }
    if (instances_.by_thread() && context.system.tasks.rules().children_inherit) {
      context.report.notice(
          "a thread's row includes the threads and children that it starts; top gives each a row");
    }
    return plan;
  }

  void on_start(Nanos time) override { first_bucket_start_ = time; }

  void on_event(const Event& event) override {
    add({event.time, event.time, event.slot, event.cpu, event.tid, event.period});
  }

  void on_reading(const Reading& reading) override {
    if (reading.opens_round()) {
      note_delay(reading);
    } else {
      add(reading);
    }
  }

  void on_interval(const Interval& interval) override {
    add_rows_for_silent_events();
    rows_.sort([](const auto& a, const auto& b) { return a.key < b.key; });
    const size_t used = bucket_of(std::max(interval.end, interval.start + 1) - 1) + 1;
    report_totals(interval, used);
    if (bucket_width_) report_buckets(interval, used);
    rows_.clear();
    for (Slot& slot : slots_) slot.has_row = false;
    first_bucket_start_ += (interval.end - first_bucket_start_) / period_ * period_;
    std::erase_if(unread_, [&](const Span& span) { return span.to <= first_bucket_start_; });
  }

  void add_accounts(Accounts& accounts) const override {
    accounts.add("late_readings", "readings late", late_readings_);
    accounts.add("dropped", "readings beyond the table's cap", rows_.total_dropped());
  }

 private:
  static constexpr size_t kMostRows = 65536;
  static constexpr size_t kMostBuckets = 1000;
  static constexpr size_t kMostCells = 4'000'000;

  struct Slot {
    std::string label;  // empty for a nested command, which reports for itself
    bool in_nanoseconds = false;
    bool has_row = false;
  };
  struct Counts {
    std::vector<uint64_t> by_bucket;
    uint64_t total = 0;
    TaskName name;
    void clear() {
      by_bucket.clear();
      total = 0;
      name = {};
    }
  };
  using Rows = Aggregate<Instances::Key, Counts>;
  struct Span {
    Nanos from;
    Nanos to;
  };

  static Slot slot_for(const Selected& selected) {
    if (selected.is_command()) return {};
    const Schema& schema = *selected.spec.schema;
    const std::string& filter = selected.spec.filter;
    const std::string name = schema.full_name() + (filter.empty() ? "" : "/" + filter + "/");
    return {selected.alias.empty() ? name : selected.alias, counts_nanoseconds(schema)};
  }

  Result<Nanos> choose_interval() const {
    if (!bucket_width_) return context_->interval.value_or(kSecond);
    const Nanos width = *bucket_width_;
    const Nanos interval = context_->interval.value_or(std::max<Nanos>(kSecond / width, 1) * width);
    if (interval % width == 0 && interval / width <= kMostBuckets) return interval;
    return usage_error("-i {} is not 1 to {} whole buckets of --period {}",
                       format_duration(interval), kMostBuckets, format_duration(width))
        .with_fix("make -i such a multiple of --period, or leave it out");
  }

  size_t bucket_of(Nanos time) const {
    return std::min((time - std::min(time, first_bucket_start_)) / period_, buckets_ - 1);
  }

  Counts* row_of(const Instances::Key& key) {
    Counts* counts = rows_.find_or_add(key);
    if (counts != nullptr) counts->by_bucket.resize(buckets_);
    return counts;
  }

  void add(const Reading& reading) {
    slots_[reading.slot].has_row = true;
    Counts* counts = row_of(instances_.key(reading.slot, reading.cpu, reading.tid));
    if (counts == nullptr) return;
    counts->by_bucket[bucket_of(reading.time)] += reading.increase;
    counts->total += reading.increase;
    if (instances_.by_thread()) counts->name = TaskName(context_->system.tasks.name(reading.tid));
  }

  // The events of one command are read together, so the first one speaks for all.
  void note_delay(const Reading& opening) {
    if (std::exchange(last_round_, opening.time) == opening.time) return;
    const Nanos delay = opening.taken - std::min(opening.taken, opening.time + 1);
    if (delay > period_ / 4) ++late_readings_;
    if (delay < period_) return;
    const Nanos from = opening.time + 1 - period_;
    unread_.push_back({from, from + delay / period_ * period_});
  }

  void add_rows_for_silent_events() {
    for (uint32_t slot = 0; slot < slots_.size(); ++slot) {
      if (!slots_[slot].has_row && !slots_[slot].label.empty()) row_of({slot, Instances::kAll});
    }
  }

  Nanos start_of(size_t bucket) const { return first_bucket_start_ + bucket * period_; }

  // The last bucket in use also takes what came as the interval ended. One that passed without a
  // reading has no value: its count is in the next that has.
  std::optional<uint64_t> count_in(const Counts& counts, size_t bucket, size_t used) const {
    uint64_t count = counts.by_bucket[bucket];
    for (size_t i = used; bucket + 1 == used && i < buckets_; ++i) count += counts.by_bucket[i];
    const Nanos start = start_of(bucket);
    const auto covers = [&](const Span& span) { return span.from <= start && start < span.to; };
    if (count == 0 && std::any_of(unread_.begin(), unread_.end(), covers)) return std::nullopt;
    return count;
  }

  Table new_table(const char* name, const Interval& interval) const {
    Table table{.name = name, .time = interval.end, .layout = Table::Layout::kBare};
    instances_.add_columns(table);
    table.columns.push_back({.key = "event", .heading = "event"});
    table.columns.push_back({.key = "unit", .heading = "unit", .shown = ShownIn::kJson});
    return table;
  }

  void add_names(TableRow& row, const Rows::Entry& entry) const {
    const Slot& slot = slots_[entry.key.slot];
    instances_.add_cells(row, entry.key, entry.cell.name);
    row.add(slot.label).add(slot.in_nanoseconds ? "ns" : "events");
  }

  void report_totals(const Interval& interval, size_t used) {
    Table table = new_table("stat", interval);
    const size_t shown = buckets_ > 1 ? used : 0;
    for (size_t i = 0; i < shown; ++i) {
      table.columns.push_back({.width = 2, .shown = ShownIn::kText, .before = i > 0 ? "|" : ""});
    }
    table.columns.push_back(
        {.key = "total", .heading = "total", .before = shown > 0 ? " | total " : ""});
    table.columns.push_back({.shown = ShownIn::kText});
    rows_.supply(table, [&](const Rows::Entry& entry, TableRow& row) {
      add_names(row, entry);
      bool any_read = false;
      for (size_t i = 0; i < used; ++i) {
        const std::optional<uint64_t> count = count_in(entry.cell, i, used);
        any_read = any_read || count;
        if (shown > 0) count ? row.add(*count) : row.add("-");
      }
      any_read ? row.add(entry.cell.total) : row.add_empty();
      row.add(!any_read ? "not read" : slots_[entry.key.slot].in_nanoseconds ? "ns" : "");
    });
    context_->report.table(table);
  }

  void report_buckets(const Interval& interval, size_t used) {
    Table table = new_table("stat-buckets", interval);
    table.shown = ShownIn::kJson;
    table.is_served = false;
    table.columns.push_back({.key = "offset_ns",
                             .heading = "offset",
                             .unit = ValueUnit::kNanoseconds,
                             .names_row = true});
    table.columns.push_back({.key = "count", .heading = "count"});
    table.produce_rows(rows_.size() * used, [&](size_t index, TableRow& row) {
      const Rows::Entry& entry = rows_.begin()[static_cast<ptrdiff_t>(index / used)];
      add_names(row, entry);
      row.add(std::max(start_of(index % used), interval.start) - interval.start);
      const std::optional<uint64_t> count = count_in(entry.cell, index % used, used);
      count ? row.add(*count) : row.add_empty();
    });
    context_->report.table(table);
  }

  std::vector<std::string> selectors_;
  std::optional<Nanos> bucket_width_;
  Instances instances_;
  const Context* context_ = nullptr;
  std::vector<Slot> slots_;
  Nanos period_ = kSecond;
  size_t buckets_ = 1;  // in a whole interval
  // Buckets keep their grid when the user forces a report, so this may precede the interval.
  Nanos first_bucket_start_ = 0;
  Rows rows_{0};
  std::vector<Span> unread_;
  Nanos last_round_ = 0;
  uint64_t late_readings_ = 0;
};

}  // namespace

const Command kStatCommand = {
    .name = "stat",
    .summary = "Count events, without sampling them",
    .usage = "-e SELECTOR [options] [-- workload]",
    .about =
        "Reads the kernel's counters each second, or each --period. No event is copied, so none\n"
        "can be lost, and a filter must be one that the kernel takes. The sched_stat_* events\n"
        "count nanoseconds.",
    .examples = R"(# Context switches and system calls on each CPU
ringside stat -e sched:sched_switch,raw_syscalls:sys_enter --perins
# Do a server's large writes come in bursts?
ringside stat -e 'syscalls:sys_enter_write/count>4096/' --period 100ms -p redis-server)",
    .make = make_analyzer<Stat>};

}  // namespace ringside
