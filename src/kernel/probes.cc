#include "kernel/probes.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "elf/probe_site.h"
#include "kernel/lasting_uprobes.h"
#include "kernel/libraries.h"
#include "kernel/probe_arguments_x86.h"
#include "kernel/tracefs.h"
#include "kernel/usdt.h"

namespace ringside {
namespace {

// A run's probes are in the group "ringside_NAMESPACE_PID".
std::string probe_group_prefix() {
  struct stat status {};
  ::stat("/proc/self/ns/pid", &status);
  return fmt::format("ringside_{:x}_", status.st_ino);
}

// Removes the probes of the runs that `abandoned` picks by pid. False if one is still in use.
bool remove_probes(int tracefs, const std::string& prefix,
                   const std::function<bool(int)>& abandoned) {
  bool all_gone = true;
  for (const char* file : {"uprobe_events", "kprobe_events"}) {
    const std::string definitions = read_file(file, tracefs).value_or("");
    for (std::string_view line : split(definitions, '\n')) {
      // "p:GROUP/EVENT PLACE ARGUMENTS"
      line = line.substr(0, line.find(' '));
      const std::string_view event = line.substr(line.find(':') + 1);
      if (!event.starts_with(prefix)) continue;
      const auto pid = parse_integer<int>(event.substr(0, event.find('/')).substr(prefix.size()));
      if (!pid || !abandoned(*pid)) continue;
      const Fd control = open_probe_control(tracefs, file).value_or(Fd());
      const Result<> removed = write_all(control.get(), fmt::format("-:{}\n", event), file);
      all_gone = all_gone && (removed.ok() || removed.error().code != EBUSY);
    }
  }
  return all_gone;
}

Result<Janitor> start_probe_janitor(int tracefs) {
  const std::string prefix = probe_group_prefix();
  const int self = ::getpid();
  remove_probes(tracefs, prefix,
                [&](int pid) { return pid == self || (::kill(pid, 0) != 0 && errno == ESRCH); });
  return Janitor::start({tracefs}, [&] {
    // The probes stay busy until the kernel has closed the run's last perf event.
    constexpr int kMostTries = 12000;
    for (int tries = 0; tries < kMostTries; ++tries) {
      if (remove_probes(tracefs, prefix, [&](int pid) { return pid == self; })) return;
      sleep_for(10 * kMillisecond);
    }
  });
}

std::string fetch_list(const ProbeName& name, const ProbeArguments& arguments, bool is_32_bit) {
  if (name.on_return) return is_32_bit ? " retval=$retval:s32" : " retval=$retval:s64";
  std::string list;
  for (size_t i = 0; i < arguments.size(); ++i)
    list += fmt::format(" arg{}={}", i + 1, arguments[i]);
  return list;
}

std::string probe_print_format(const ProbeName& name) {
  if (name.file == kAllocatorFile) return std::string(kAllocatorPrintFormat);
  if (name.on_return) {
    return R"("(0x%lx <- 0x%lx) retval=0x%lx", REC->__probe_ret_ip, REC->__probe_func, REC->retval)";
  }
  std::string text = "(0x%lx)";
  std::string values = "REC->__probe_ip";
  for (size_t i = 1; i <= kCallArguments.size(); ++i) {
    text += fmt::format(" arg{}=0x%lx", i);
    values += fmt::format(", REC->arg{}", i);
  }
  return fmt::format("\"{}\", {}", text, values);
}

Error no_such_kernel_function(const std::string& function, Error error) {
  const std::string symbols = read_file("/proc/kallsyms").value_or("");
  std::vector<std::string> names;
  for (const std::string_view line : split(symbols, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() > 2 && (words[1] == "t" || words[1] == "T")) names.emplace_back(words[2]);
  }
  const auto count = std::count(names.begin(), names.end(), function.substr(0, function.find('+')));
  if (count == 0) {
    return usage_error("the kernel has no function '{}'", function)
        .with_fix(
            did_you_mean(function, names, "/proc/kallsyms lists those that were not inlined"));
  }
  return std::move(error).with_fix(count > 1 ? "several functions have that name; probe a caller"
                                             : "the kernel forbids a probe there; probe a caller");
}

}  // namespace

Result<Probes::Created> Probes::create(const ProbeName& name, const Targets& targets,
                                       Messages& messages) {
  if (!janitor_) janitor_ = TRY(start_probe_janitor(tracefs_));
  const std::string event = fmt::format("{}{}/p{}", probe_group_prefix(), ::getpid(), ++created_);
  // Each kretprobe has room for this many calls in flight; the default misses blocking functions.
  const std::string_view kind = !name.on_return ? "p" : name.in_user_space ? "r" : "r4096";
  const std::string head = fmt::format("{}:{} ", kind, event);
  std::optional<UsdtSite> usdt;
  if (name.is_usdt) {
    usdt = TRY(define_usdt(name, targets, head, messages));
  } else if (name.file == kAllocatorFile) {
    TRY(define_allocator_probe(name, targets, head, messages));
  } else if (name.in_user_space) {
    TRY(define_uprobe(name, targets, head, messages));
  } else {
    if (name.function.find_first_of(" \t\n#;") != std::string::npos) {
      return usage_error("'{}' is not a function's name", name.function)
          .with_fix("write kprobe:FUNCTION; its arguments are the fields arg1 to arg6");
    }
    Result<> defined = define(name, head + name.function + fetch_list(name, kCallArguments, false));
    if (!defined.ok() && !defined.error().fix.empty()) return defined.take_error();
    if (!defined.ok()) return no_such_kernel_function(name.function, defined.take_error());
  }
  const std::string format = TRY(read_file(fmt::format("events/{}/format", event), tracefs_));
  const size_t after_name = format.find('\n');
  if (usdt) {
    return Created{"usdt:" + tracefs_name(usdt->provider),
                   "name: " + tracefs_name(usdt->name) + format.substr(after_name)};
  }
  return Created{std::string(name.kind()),
                 fmt::format("name: {}{}print fmt: {}\n", name.function,
                             format.substr(after_name, format.find("print fmt:") - after_name),
                             probe_print_format(name))};
}

// A name can mean several files, one in each container. They become places of one event.
Result<> Probes::define_uprobe(const ProbeName& name, const Targets& targets,
                               const std::string& head, Messages& messages) {
  std::optional<Error> absent;
  bool defined = false;
  for (const TargetFile& file : TRY(find_target_files(name.file, targets))) {
    Result<ProbeSite> site =
        find_probe_site(file.fd.get(), file.path, name.function, file.debug_search);
    if (!site.ok()) {
      absent = site.take_error();
      continue;
    }
    if (site->is_go && name.on_return) {
      return usage_error("a return probe can crash {}: Go moves its stacks", file.path)
          .with_fix(fmt::format("use uprobe:{} alone", name.function));
    }
    const ProbeArguments& arguments = site->is_32_bit ? kCallArguments32
                                      : site->is_go   ? kGoCallArguments
                                                      : kCallArguments;
    TRY(define(name, fmt::format("{}/proc/self/fd/{}:0x{:x}{}", head, file.fd.get(),
                                 site->file_offset, fetch_list(name, arguments, site->is_32_bit))));
    messages.detail("{}:{} is at 0x{:x} in {}", name.kind(), name.function, site->file_offset,
                    file.path);
    defined = true;
  }
  if (absent && !defined) return std::move(*absent);
  if (absent) messages.warn("{}; only the other files of that name are probed", absent->cause);
  return {};
}

Result<UsdtSite> Probes::define_usdt(const ProbeName& name, const Targets& targets,
                                     const std::string& head, Messages& messages) {
  const std::vector<TargetFile> files = TRY(find_usdt_files(name.file, targets));
  const std::vector<UsdtPlace> places = TRY(find_usdt_places(files, name.function));
  const UsdtSite& first = places.front().site;
  for (const UsdtPlace& place : places) {
    if (place.site.full_name() == first.full_name()) continue;
    return usage_error("'{}' means both {} and {}", name.function, first.full_name(),
                       place.site.full_name())
        .with_fix("give each probe a selector of its own");
  }
  const std::vector<std::string> lists = TRY(usdt_fetch_lists(places, name.templates, messages));
  for (size_t i = 0; i < places.size(); ++i) {
    const UsdtPlace& place = places[i];
    Result<> defined = define(name, fmt::format("{}/proc/self/fd/{}{}{}", head,
                                                place.file->fd.get(), place.offsets(), lists[i]));
    if (!defined.ok() && !defined.error().fix.empty()) return defined.take_error();
    if (!defined.ok()) {
      return defined.take_error().with_fix(
          name.templates.empty() ? "USDT probes need Linux 5.5 or later"
                                 : "check this against the syntax of uprobes:" + lists[i]);
    }
    messages.detail("usdt:{} is at 0x{:x} in {}:{}", first.full_name(), place.site.file_offset,
                    place.file->path, lists[i]);
  }
  return first;
}

// One event has all the places, since closing each event waits for RCU.
Result<> Probes::define_allocator_probe(const ProbeName& name, const Targets& targets,
                                        const std::string& head, Messages& messages) {
  if (!allocators_) allocators_ = TRY(Allocators::find(targets, messages));
  const std::vector<Allocators::Place>* places = allocators_->places_of(name);
  if (places == nullptr) {
    return usage_error("{} has no {}:{}", kAllocatorFile, name.kind(), name.function)
        .with_fix("name a program or a library");
  }
  for (const Allocators::Place& place : *places) {
    Result<> defined = define(name, fmt::format("{}/proc/self/fd/{}:0x{:x}{}", head, place.fd,
                                                place.file_offset, place.fetches));
    if (defined.ok()) continue;
    if (!defined.error().fix.empty()) return defined;
    return defined.take_error().with_fix("following an allocator needs Linux 5.4 or later");
  }
  return {};
}

Result<> Probes::define(const ProbeName& name, const std::string& definition) const {
  const char* file = name.in_user_space ? "uprobe_events" : "kprobe_events";
  Result<Fd> control = open_probe_control(tracefs_, file);
  if (!control.ok() && control.error().code == ENOENT) {
    return failure("this kernel has no {}s", name.in_user_space ? "uprobe" : "kprobe")
        .with_fix(fmt::format("use a tracepoint, or a kernel built with CONFIG_{}PROBE_EVENTS",
                              name.in_user_space ? 'U' : 'K'));
  }
  if (!control.ok()) return control.take_error().with_fix("probes need root (sudo)");
  const Result<> written = write_all(control->get(), definition + "\n", file);
  if (written.ok()) return {};
  return system_error(written.error().code,
                      fmt::format("the kernel refused {}:{}", name.kind(), name.function));
}

}  // namespace ringside
