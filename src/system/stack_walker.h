#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "system/address_spaces.h"
#include "system/kernel_symbols.h"
#include "system/stack_table.h"
#include "unwind/unwinder.h"

namespace ringside {

// Turns a sample into places, by the mappings that its process has now.
class StackWalker final : private WalkTarget {
 public:
  StackWalker(AddressSpaces& spaces, const KernelSymbols& kernel)
      : spaces_(spaces), kernel_(kernel) {}

  // Fills `places`, innermost first, and tells whether the stack was cut.
  bool walk(int pid, const RawStack& raw, size_t max_depth, std::vector<FramePlace>& places);

 private:
  struct Known {
    const FrameRule* rule = nullptr;
    std::optional<bool> starts_thread;
  };

  CodeAt look_up(uint64_t address, bool is_return) override;
  bool accept() override;
  Known& known_of(const FramePlace& place);
  bool ends_at_thread_start();

  AddressSpaces& spaces_;
  const KernelSymbols& kernel_;
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, Known> known_;  // by offset and tag
  uint32_t revision_ = 0;

  // Of the walk under way.
  std::vector<FramePlace>* places_ = nullptr;
  size_t max_depth_ = 0;
  AddressSpace* space_ = nullptr;
  const MappedRange* range_ = nullptr;
  Module* module_ = nullptr;
  FramePlace candidate_;
};

}  // namespace ringside
