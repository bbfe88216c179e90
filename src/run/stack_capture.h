#pragma once

#include <vector>

#include "event/channel.h"
#include "event/plan.h"
#include "run/machine.h"
#include "system/system.h"

namespace ringside {

// Gets a sample what its unwinding needs: its process's mappings, and its long stack copy.
class StackCapture {
 public:
  StackCapture(System& system, Machine& machine) : system_(system), machine_(machine) {}

  // A sample of Channel::Role::kStackCopy. It waits for the next event of its CPU.
  void keep_copy(const Event& event, uint32_t spec, const RawStack& stack);
  StackId capture(const Event& event, uint32_t spec, const StackRequest& request, RawStack stack);
  // Reads them from /proc, unless records have told them.
  void learn_mappings(int pid);

 private:
  struct Copy {
    int tid = -1;  // -1: none is waiting
    uint32_t spec = 0;
    uint64_t requested_size = 0;
    RecordBytes registers;
    RecordBytes bytes;
  };

  Copy& copy_of(int cpu);

  System& system_;
  Machine& machine_;
  std::vector<Copy> copies_;
};

}  // namespace ringside
