#include <tuple>

#include "analysis/pairs/dead_threads.h"
#include "analysis/pairs/unmatched.h"
#include "analyzers/analyzers.h"
#include "analyzers/pair_family.h"
#include "base/text.h"
#include "event/syscall_names.h"

namespace ringside {
namespace {

// How a call departs from "one entry, then one exit with the same number on the same thread".
enum class CallQuirk : uint8_t {
  kNone,
  kReturnsTwice,  // the child's return has no entry
  kExecutes,      // it returns as execve, in the new program's numbering, on the main thread's id
  kNeverReturns,
  kRestores,  // it returns as call -1, with the result of the code that a signal interrupted
};

CallQuirk quirk_of_call(std::string_view name) {
  if (name == "clone" || name == "clone3" || name == "fork" || name == "vfork") {
    return CallQuirk::kReturnsTwice;
  }
  if (name == "execve" || name == "execveat") return CallQuirk::kExecutes;
  if (name == "exit" || name == "exit_group") return CallQuirk::kNeverReturns;
  return name == "rt_sigreturn" ? CallQuirk::kRestores : CallQuirk::kNone;
}

class Syscalls final : public FamilyAnalyzer {
 public:
  void declare(OptionSet& options) override {
    declare_events(options, "raw_syscalls:sys_enter and sys_exit with filters, or untraced events");
    options_.pairs.declare(options);
  }

  Result<Plan> plan(const Context& context) override {
    context_ = &context;
    options_.stacks.user_by_default = true;
    Plan plan;
    TRY(select(plan));
    PairReport::Setup setup = TRY(events_.describe());
    setup.series = {{enter_slot_, exit_slot_}};
    setup.key.heading = "thread";
    TRY(report_.start(context, options_.pairs, std::move(setup), plan));

    const auto& uses = events_.uses();
    entered_number_ = *TRY(uses[enter_slot_].schema().require("id"));
    exited_number_ = *TRY(uses[exit_slot_].schema().require("id"));
    result_ = *TRY(uses[exit_slot_].schema().require("ret"));
    for (size_t number = 0; number < kDirectNumbers; ++number) {
      quirks_[number] = quirk_of_call(syscall_name(static_cast<int64_t>(number)));
    }
    is_plain_ =
        uses.size() == 2 && !uses[0].triggers && !uses[1].triggers && !options_.pairs.detail;
    only_counts_ = !report_.needs_starts() && !options_.pairs.per_key && !options_.pairs.heat_map &&
                   !context.exporting;
    awaits_first_exec_ =
        context.targets == TargetKind::kWorkload && uses[exit_slot_].selected.spec.filter.empty();
    return plan;
  }

  void on_event(const Event& event) override {
    if (is_plain_) [[likely]] {
      return event.slot == enter_slot_ ? enter(event) : leave(event);
    }
    events_.for_each_use(event, [this](StagedEvents::Use& use, const Event& hit) {
      report_.observe(hit, events_.key_of(use, hit));
      if (use.is_traced()) hit.slot == enter_slot_ ? enter(hit) : leave(hit);
      if (!use.triggers) return;
      print_table(hit.time);
      report_.print_trigger(hit);
    });
  }

  void on_gap(const Gap& gap) override {
    if (options_.pairs.detail && !calls_.empty()) {
      calls_.sort([](const auto& a, const auto& b) { return a.cell.time < b.cell.time; });
      for (const auto& [thread, call] : calls_) {
        if (call.is_open) report_.on_voided(*call.copy, thread <= INT32_MAX ? thread : 0, gap);
      }
    }
    unmatched_.voided += count_open();
    calls_.clear();
    recent_ = nullptr;
  }

  void on_interval(const Interval& interval) override {
    report_.on_interval(interval);
    print_table(interval.end);
  }

  void add_accounts(Accounts& accounts) const override {
    unmatched_.add_to(accounts, count_open());
    accounts.add("pairs_dropped", "pairs beyond the table's limit", rows_.total_dropped());
    report_.add_accounts(accounts);
  }

  std::string status() const override {
    return fmt::format("{} threads known, {} in a call, {} entries and {} exits unmatched",
                       calls_.size(), count_open(), unmatched_.starts, unmatched_.ends);
  }

 private:
  // A thread's latest call. It stays after its exit, so that the next one finds it in place.
  struct Call {
    Nanos time = 0;
    int64_t number = 0;
    int pid = 0;
    bool is_open = false;
    std::unique_ptr<KeptEvent> copy;

    void clear() { is_open = false; }
  };
  struct RowKey {
    uint64_t thread;
    int64_t number;
  };
  struct Row : PairReport::Cell {
    uint64_t errors = 0;
    uint64_t without_return = 0;

    void clear() {
      Cell::clear();
      errors = without_return = 0;
    }
  };
  static constexpr size_t kDirectNumbers = 512;
  static constexpr size_t kMostThreads = size_t{1} << 22;

  Result<> select(Plan& plan) {
    constexpr const char* kNames[] = {"raw_syscalls:sys_enter", "raw_syscalls:sys_exit"};
    for (const char* name : kNames) {
      bool is_given = false;
      for (const std::string& text : options_.selectors) {
        for (const Selector& selector : TRY(parse_selectors(text))) {
          is_given |= glob_match(selector.source, name) && !selector.has("untraced");
        }
      }
      if (!is_given) options_.selectors.emplace_back(name);
    }
    TRY(events_.select(options_, *context_, plan));
    std::optional<uint32_t> slots[2];
    for (uint32_t slot = 0; slot < events_.uses().size(); ++slot) {
      const StagedEvents::Use& use = events_.uses()[slot];
      if (!use.is_traced()) continue;
      const std::string name = use.schema().full_name();
      std::optional<uint32_t>& found = slots[name == kNames[0] ? 0 : 1];
      if (found || (name != kNames[0] && name != kNames[1])) {
        return usage_error("syscalls measures from one {} to one {}, so it cannot take {}{}",
                           kNames[0], kNames[1], name, found ? " as well" : "")
            .with_fix("mark that event untraced, or use multi-trace");
      }
      if ((use.key && trim(use.key->text()) != "common_pid") || use.selected.selector.has("role")) {
        return usage_error("system calls always pair by thread")
            .with_fix("drop -k, key= and role=");
      }
      found = slot;
    }
    enter_slot_ = slots[0].value_or(0);
    exit_slot_ = slots[1].value_or(0);
    return {};
  }

  CallQuirk quirk_of(int64_t number) const {
    const auto index = static_cast<uint64_t>(number);
    return index < kDirectNumbers ? quirks_[index] : CallQuirk::kNone;
  }

  // Null if there are too many threads.
  Call* call_of(const Event& event) {
    if (recent_ != nullptr && event.tid == recent_tid_) [[likely]] {
      return recent_;
    }
    return look_up_call(event);
  }

  [[gnu::noinline]] Call* look_up_call(const Event& event) {
    sweeper_.sweep(calls_, [&](uint64_t thread, const Call& call) {
      if (!call.is_open) return true;
      const bool is_stale = is_long_dead(context_->system.tasks, thread, call.time, event.time);
      unmatched_.starts += is_stale ? 1 : 0;
      return is_stale;
    });
    Call* call = calls_.find_or_add(StagedEvents::distinct_thread(event));
    recent_ = event.tid > 0 ? call : nullptr;
    recent_tid_ = event.tid;
    return call;
  }

  void enter(const Event& event) {
    Call* call = call_of(event);
    if (call == nullptr) [[unlikely]] {
      ++unmatched_.dropped;
      return;
    }
    (event.in_gap ? unmatched_.voided : unmatched_.starts) += call->is_open ? 1 : 0;
    call->time = event.time;
    call->number = entered_number_.integer(event.payload);
    call->pid = event.pid;
    call->is_open = true;
    if (event.in_gap || !only_counts_ || quirk_of(call->number) == CallQuirk::kNeverReturns)
        [[unlikely]] {
      finish_entering(*call, event);
    }
  }

  [[gnu::noinline]] void finish_entering(Call& call, const Event& event) {
    if (event.in_gap) {
      call.is_open = false;
      ++unmatched_.voided;
    } else if (quirk_of(call.number) == CallQuirk::kNeverReturns) {
      call.is_open = false;
      if (Row* row = row_of(event, call.number)) {
        ++row->without_return;
        report_.name_key({event.time, enter_slot_, nullptr, event, thread_key(event)}, *row);
      }
    } else if (report_.needs_starts()) {
      if (!call.copy) call.copy = std::make_unique<KeptEvent>();
      call.copy->keep(event, context_->system);
    }
  }

  void leave(const Event& event) {
    // No thread dies and hands its id on in less.
    constexpr Nanos kShortestLife = 10 * kMicrosecond;
    Call* call = call_of(event);
    const int64_t number = exited_number_.integer(event.payload);
    if (call != nullptr && call->is_open && call->number == number && !event.in_gap &&
        event.time - call->time < kShortestLife) [[likely]] {
      complete(*call, event, result_.integer(event.payload));
    } else {
      leave_with_care(call, event, number);
    }
  }

  [[gnu::noinline]] void leave_with_care(Call* call, const Event& event, int64_t number) {
    const int64_t result = result_.integer(event.payload);
    const bool is_first = std::exchange(awaits_first_exec_, false) && result == 0 &&
                          calls_.size() == 1 && call != nullptr && call->time == 0;
    if (is_first) return check_numbering(number);
    if (call != nullptr && call->is_open) {
      const CallQuirk quirk = quirk_of(call->number);
      const bool executed = quirk == CallQuirk::kExecutes && result == 0;
      const bool restored = quirk == CallQuirk::kRestores && number == -1;
      if (!event.in_gap && (call->number == number || executed || restored) &&
          !is_reborn(context_->system.tasks, thread_key(event), call->time)) {
        if (executed) check_numbering(number);
        return complete(*call, event, restored ? 0 : result);
      }
      call->is_open = false;
      ++(event.in_gap ? unmatched_.voided : unmatched_.starts);
    }
    if (event.in_gap || (result == 0 && quirk_of(number) == CallQuirk::kReturnsTwice)) return;
    const bool executed = result == 0 && quirk_of(number) == CallQuirk::kExecutes;
    if (Call* other = executed ? find_exec_in(event.pid) : nullptr) {
      return complete(*other, event, 0);
    }
    ++unmatched_.ends;
  }

  // The newest, since that thread has ended all the others of its process.
  Call* find_exec_in(int pid) {
    Call* newest = nullptr;
    for (const auto& [thread, call] : calls_) {
      if (call.is_open && call.pid == pid && pid != 0 &&
          quirk_of(call.number) == CallQuirk::kExecutes &&
          (newest == nullptr || call.time > newest->time)) {
        newest = calls_.find(thread);
      }
    }
    return newest;
  }

  // The events do not say which numbering a call is in, but the return from an exec does.
  void check_numbering(int64_t exec_number) {
    if (quirk_of(exec_number) == CallQuirk::kExecutes || std::exchange(warned_, true)) return;
    context_->report.warn(
        "a 32-bit program has started: its calls are counted under their numbers, but the names "
        "shown are those of 64-bit calls");
  }

  static uint64_t thread_key(const Event& event) { return static_cast<uint32_t>(event.tid); }

  Row* row_of(const Event& event, int64_t number) {
    const auto index = static_cast<uint64_t>(number);
    if (options_.pairs.per_key || index >= kDirectNumbers) {
      return rows_.find_or_add({report_.row_key(thread_key(event)), number});
    }
    if (direct_rows_[index] == nullptr) direct_rows_[index] = rows_.find_or_add({0, number});
    return direct_rows_[index];
  }

  void complete(Call& call, const Event& event, int64_t result) {
    call.is_open = false;
    const auto index = static_cast<uint64_t>(call.number);
    Row* row = index < kDirectNumbers ? direct_rows_[index] : nullptr;
    if (row != nullptr && only_counts_) [[likely]] {
      row->latencies.add(event.time - call.time);
    } else {
      row = row_of(event, call.number);
      report_.measure({call.time, enter_slot_, call.copy.get(), event, thread_key(event)}, row);
    }
    if (row != nullptr && result < 0 && result >= -4095) ++row->errors;
  }

  size_t count_open() const {
    return static_cast<size_t>(std::count_if(calls_.begin(), calls_.end(),
                                             [](const auto& each) { return each.cell.is_open; }));
  }

  void print_table(Nanos time) {
    if (rows_.empty() || !report_.take_turn()) return;
    rows_.sort([](const auto& a, const auto& b) {
      return std::tuple(a.key.thread, b.cell.latencies.sum(), a.key.number) <
             std::tuple(b.key.thread, a.cell.latencies.sum(), b.key.number);
    });
    Table table{.name = "syscalls", .time = time};
    report_.add_key_columns(table);
    table.columns.push_back({.heading = "syscalls",
                             .width = 20,
                             .align = TableColumn::Align::kLeft,
                             .shown = ShownIn::kText});
    table.columns.push_back({.key = "syscall", .shown = ShownIn::kJson});
    add_latency_columns(table, LatencyText::kAverage);
    table.columns.push_back({.key = "errors", .heading = "err", .width = 6});
    report_.add_slow_column(table);
    table.columns.push_back({.key = "number", .shown = ShownIn::kJson});
    rows_.supply(table,
                 [this](const auto& entry, TableRow& row) { fill(entry.key, entry.cell, row); });
    context_->report.table(table);
    rows_.clear();
    direct_rows_ = {};
  }

  void fill(const RowKey& key, const Row& figures, TableRow& row) const {
    const std::string_view known = syscall_name(key.number);
    const std::string name =
        known.empty() ? fmt::format("syscall_{}", key.number) : std::string(known);
    report_.add_key_cells(row, key.thread, figures);
    row.add(fmt::format("{}({})", known.empty() ? "unknown" : known, key.number)).add(name);
    if (figures.without_return == 0) {
      add_latency_cells(row, figures.latencies);
    } else {
      row.add(figures.without_return).add(0);
      for (int untimed = 0; untimed < 6; ++untimed) row.add_empty();
    }
    report_.add_slow_cell(row.add(figures.errors), figures);
    row.add(key.number);
  }

  const Context* context_ = nullptr;
  uint32_t enter_slot_ = 0;
  uint32_t exit_slot_ = 0;
  bool is_plain_ = false;           // there are only the two events, and no history
  bool only_counts_ = false;        // a pair goes to the table and nowhere else
  bool awaits_first_exec_ = false;  // a workload is traced from within its exec
  bool warned_ = false;
  int recent_tid_ = 0;
  Call* recent_ = nullptr;
  Field entered_number_;
  Field exited_number_;
  Field result_;
  Unmatched unmatched_;
  std::array<CallQuirk, kDirectNumbers> quirks_{};
  std::array<Row*, kDirectNumbers> direct_rows_{};  // without --perins
  Aggregate<uint64_t, Call> calls_{kMostThreads};
  Aggregate<RowKey, Row> rows_{PairReport::kMostRows};
  Sweeper sweeper_;
  StagedEvents events_;
  PairReport report_;
};

}  // namespace

std::unique_ptr<FamilyAnalyzer> make_syscalls() { return std::make_unique<Syscalls>(); }

const Command kSyscallsCommand = {
    .name = "syscalls",
    .summary = "Count and time system calls",
    .usage = "[options] [-- workload]",
    .about =
        "Shows each system call's count, latency and errors, largest total first. -e adds a "
        "filter\n"
        "to raw_syscalls:sys_enter or sys_exit, or untraced events for --detail.",
    .examples = R"(# Where a command's time in the kernel goes
ringside syscalls -- find /usr -name '*.h'
# A server's calls each second, by thread
ringside syscalls -p redis-server -i 1000 --perins
# Each write of over 10 ms, with its stack and its context switches
ringside syscalls -e 'raw_syscalls:sys_enter/id==1/stack/' -e 'raw_syscalls:sys_exit/id==1/,sched:sched_switch//untraced/' -p 4242 --than 10ms --detail=sametid)",
    .attributes = "key=EXPR printkey=EXPR untraced trigger",
    .make = make_analyzer<Syscalls>};

}  // namespace ringside
