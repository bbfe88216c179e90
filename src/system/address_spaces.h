#pragma once

#include <chrono>
#include <deque>
#include <unordered_map>

#include "system/modules.h"

namespace ringside {

struct MappedRange {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  std::shared_ptr<Module> module;  // null for anonymous memory
};

struct AddressSpace {
  const MappedRange* find(uint64_t address) const;
  // Takes the place of whatever it overlaps, since the kernel reports no unmapping.
  void insert(MappedRange range);

  int pid = 0;
  int parent = 0;
  std::vector<MappedRange> ranges;  // sorted and disjoint
  std::shared_ptr<const TargetRoot> root;
  bool root_is_checked = false;  // since the last fork or exec
  bool is_in_exec = false;       // until a sample shows the new program
  bool has_exited = false;
  std::optional<JitOwner> jit_owner;
  std::shared_ptr<Module> jit;
};

// The executable mappings of each process as of the current event, and the way to their files.
class AddressSpaces {
 public:
  AddressSpaces(bool lines, std::function<void(std::string_view)> warn);

  void on_mapping(const Mapping& mapping);
  void on_fork(int parent_pid, int child_pid);
  void on_exec(int pid);
  void on_exit(int pid);
  void forget(int pid);

  AddressSpace* find(int pid);
  Modules& modules() { return modules_; }

  // The module for frames in this range, ready for use.
  Module& module_of(AddressSpace& space, const MappedRange& range);

 private:
  using Clock = std::chrono::steady_clock;
  struct KnownRoot {
    std::shared_ptr<const TargetRoot> root;
    Clock::time_point seen;
  };

  void check_root(AddressSpace& space, int tid);
  FoundFile find_file(const Mapping& mapping);
  void end_program(AddressSpace& space);
  void tidy();

  Modules modules_;
  std::unordered_map<int, AddressSpace> spaces_;
  std::deque<int> exited_;  // kept a while: an exiting task is still sampled in the kernel
  std::shared_ptr<const TargetRoot> our_root_;
  std::vector<KnownRoot> roots_;
  Clock::time_point tidied_ = Clock::now();
};

}  // namespace ringside
