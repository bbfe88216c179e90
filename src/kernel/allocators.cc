#include "kernel/allocators.h"

#include <elf.h>

#include <map>
#include <set>

#include "base/text.h"
#include "elf/code_walk.h"
#include "elf/go_table.h"
#include "elf/probe_site.h"
#include "kernel/probe_arguments_x86.h"

namespace ringside {
namespace {

using enum AllocatorStep;

// The last three number its arguments from 1; 0 means that it has none such.
struct HeapFunction {
  std::string_view name;
  AllocatorStep step;
  size_t block = 0;
  size_t count = 0;
  size_t size = 0;
};

constexpr HeapFunction kHeapFunctions[] = {
    {"malloc", kAllocate, 0, 0, 1},
    {"calloc", kAllocate, 0, 1, 2},
    {"aligned_alloc", kAllocate, 0, 0, 2},
    {"memalign", kAllocate, 0, 0, 2},
    {"valloc", kAllocate, 0, 0, 1},
    {"pvalloc", kAllocate, 0, 0, 1},
    {"mallocx", kAllocate, 0, 0, 1},
    {"malloc_skip_new_handler", kAllocate, 0, 0, 1},
    {"posix_memalign", kAllocateInto, 1, 0, 3},
    {"realloc", kResize, 1, 0, 2},
    {"reallocarray", kResize, 1, 2, 3},
    {"rallocx", kResize, 1, 0, 2},
    {"free", kFree, 1},
    {"cfree", kFree, 1},
    {"free_sized", kFree, 1},
    {"free_aligned_sized", kFree, 1},
    {"dallocx", kFree, 1},
    {"sdallocx", kFree, 1},
};

// Of operator new and delete, single and array, whatever follows the first parameter.
std::optional<HeapFunction> heap_operator_named(std::string_view name) {
  std::string_view rest = name;
  const bool is_new = take_prefix(rest, "_Znwm") || take_prefix(rest, "_Znam");
  if (!is_new && !take_prefix(rest, "_ZdlPv") && !take_prefix(rest, "_ZdaPv")) return std::nullopt;
  if (!is_new) take_prefix(rest, "m");
  take_prefix(rest, "St11align_val_t");
  const bool may_throw = !take_prefix(rest, "RKSt9nothrow_t");
  take_prefix(rest, "12__hot_cold_t");
  if (!rest.empty()) return std::nullopt;  // a placement form, or a function's cold half
  if (!is_new) return HeapFunction{name, kFree, 1};
  return HeapFunction{name, may_throw ? kAllocateOrThrow : kAllocate, 0, 0, 1};
}

std::optional<HeapFunction> heap_function_named(std::string_view name) {
  if (name.starts_with("_Z")) return heap_operator_named(name);
  // An allocator that is built beside libc's has a prefix.
  for (const std::string_view prefix : {"je_", "_rjem_", "tc_"}) {
    if (take_prefix(name, prefix)) break;
  }
  for (const HeapFunction& function : kHeapFunctions) {
    if (function.name == name) return function;
  }
  return std::nullopt;
}

// By address, so that aliases are one. Empty unless the file both allocates and frees: operators
// alone, as in libstdc++, only call malloc and free.
std::map<uint64_t, HeapFunction> heap_functions_in(const std::vector<SymbolList>& lists) {
  std::map<uint64_t, HeapFunction> functions;
  bool allocates = false;
  bool frees = false;
  for (const SymbolList& list : lists) {
    for (const CodeSymbol& symbol : list.symbols) {
      const std::optional<HeapFunction> function = heap_function_named(list.name_of(symbol));
      if (!function || symbol.indirect) continue;
      if (!function->name.starts_with("_Z")) (function->step == kFree ? frees : allocates) = true;
      const auto [known, is_new] = functions.emplace(symbol.address, *function);
      if (function->step == kAllocateOrThrow) known->second = *function;
    }
  }
  if (!allocates || !frees) functions.clear();
  return functions;
}

std::string allocator_fetches(AllocatorStep step, std::string_view block,
                              std::string_view count = "\\1", std::string_view size = "\\0") {
  const auto untyped = [](std::string_view fetch) { return fetch.substr(0, fetch.find(':')); };
  return fmt::format(
      " step=\\{}:u8 block={}:x64 count={}:u64 size={}:u64 stack_pointer=$stack:x64 caller={}:x64",
      static_cast<int>(step), untyped(block), untyped(count), untyped(size),
      step == kAllocateOrThrow || step == kLeave ? kReturnAddress : "\\0");
}

void add_heap_places(int fd, const ElfFile& elf, const std::vector<SymbolList>& lists,
                     const std::map<uint64_t, HeapFunction>& functions, Allocators& found) {
  std::set<std::pair<uint64_t, std::string>> steps;
  const auto add = [&](std::vector<Allocators::Place>& to, uint64_t address, std::string fetches) {
    const std::optional<uint64_t> offset = elf.layout().offset_of(address);
    if (offset) to.push_back({fd, *offset, std::move(fetches)});
  };
  const auto argument = [](size_t number, std::string_view otherwise) {
    return number == 0 ? otherwise : kCallArguments[number - 1];
  };
  const CodeWalker walker(elf, lists);
  for (const auto& [address, function] : functions) {
    add(function.step == kFree ? found.steps : found.calls, address,
        allocator_fetches(function.step, argument(function.block, "\\0"),
                          argument(function.count, "\\1"), argument(function.size, "\\0")));
    if (function.step == kAllocateOrThrow) {
      for (const uint64_t exit : walker.walk(address).returns) {
        steps.emplace(exit, allocator_fetches(kLeave, kResultRegister));
      }
    } else if (function.step != kFree) {
      add(found.returns, address, allocator_fetches(kReturn, kResultRegister));
    }
    // A return probe cannot read through a pointer that only the call was given.
    if (function.step != kAllocateInto) continue;
    for (const ReachableCode::Store& store : walker.walk(address).stores) {
      steps.emplace(store.address,
                    allocator_fetches(kStore, store.value, "\\1", store.destination));
    }
  }
  for (const auto& [address, fetches] : steps) add(found.steps, address, fetches);
}

// What was found in the files so far.
struct AllocatorSearch {
  Allocators found;
  std::set<std::pair<uint64_t, uint64_t>> seen;
  std::string go_program;
  std::string narrow_file;
  bool any_elf = false;

  void examine(TargetFile file, Messages& messages) {
    const std::optional<ElfFile> elf = ElfFile::from_descriptor(file.fd.get());
    if (!elf || !seen.emplace(file.device, file.inode).second) return;
    any_elf = true;
    if (elf->is_32_bit()) narrow_file = file.path;
    if (is_go_program(*elf)) go_program = file.path;
    // The loader has an allocator of its own, for the time before libc's.
    const bool is_loader = file.path.substr(file.path.rfind('/') + 1).starts_with("ld-");
    if (elf->is_32_bit() || is_loader) return;

    std::vector<SymbolList> lists;
    lists.push_back(read_symbols(*elf, SHT_DYNSYM));
    lists.push_back(read_symbols(*elf, SHT_SYMTAB));
    if (lists[0].symbols.empty() && lists[1].symbols.empty()) {
      lists[1] = symbols_kept_apart(*elf, file.debug_search);
    }
    const std::map<uint64_t, HeapFunction> functions = heap_functions_in(lists);
    if (functions.empty()) return;
    add_heap_places(file.fd.get(), *elf, lists, functions, found);
    messages.detail("{} has an allocator with {}", file.path,
                    count_of(functions.size(), "function"));
    found.files.push_back(std::move(file));
  }

  Error explain_absence() const {
    if (!go_program.empty()) {
      return failure("{} is a Go program: its collector frees its memory, not malloc and free",
                     go_program)
          .with_fix("use Go's heap profile (go tool pprof)");
    }
    if (!narrow_file.empty()) {
      return failure("{} is 32-bit code, whose allocator cannot be followed", narrow_file)
          .with_fix("use a 64-bit build");
    }
    return failure("no allocator was found: no file of the target defines malloc and free")
        .with_fix("a static program needs its symbols, so use one that is not stripped");
  }
};

Result<> check_frees_are_seen(const Targets& targets) {
  if (targets.cpus.empty() && targets.tids.empty() && targets.inherit) return {};
  const char* option = !targets.cpus.empty() ? "-C" : targets.inherit ? "-t" : "--no-inherit";
  return usage_error("with {}, a block that is freed elsewhere would look leaked", option)
      .with_fix(fmt::format("drop {}, and take whole processes", option));
}

}  // namespace

Result<Allocators> Allocators::find(const Targets& targets, Messages& messages) {
  TRY(check_frees_are_seen(targets));
  AllocatorSearch search;
  for (TargetFile& file : list_target_files(targets)) search.examine(std::move(file), messages);
  // A script, or a cgroup that is still empty, has no code yet.
  if (search.any_elf && search.found.files.empty()) return search.explain_absence();
  if (!search.go_program.empty()) {
    messages.warn("{} is a Go program: only what its C code allocates is seen", search.go_program);
  }
  if (!search.narrow_file.empty()) {
    messages.warn("32-bit code, such as {}, is not followed", search.narrow_file);
  }
  // For the programs that the targets go on to run.
  for (TargetFile& file :
       list_installed_libraries({"libc", "libjemalloc", "libtcmalloc", "libtcmalloc_minimal"})) {
    search.examine(std::move(file), messages);
  }
  if (search.found.files.empty()) return search.explain_absence();
  if (!targets.cgroups.empty()) {
    messages.notice("with a cgroup, the probes slow every process that uses the same allocator");
  }
  return std::move(search.found);
}

const std::vector<Allocators::Place>* Allocators::places_of(const ProbeName& name) const {
  if (name.on_return) return name.function == allocator_returns().function ? &returns : nullptr;
  if (name.function == allocator_calls().function) return &calls;
  return name.function == allocator_steps().function ? &steps : nullptr;
}

}  // namespace ringside
