#pragma once

#include <string>
#include <vector>

#include "elf/elf_symbols.h"

namespace ringside {

// Instructions that can run between a function's entry and its return, outside its calls.
struct ReachableCode {
  // One register is written to where another points. They have the names of tracefs: "%ax".
  struct Store {
    uint64_t address = 0;
    std::string value;
    std::string destination;
  };

  std::vector<uint64_t> returns;
  std::vector<Store> stores;
};

// Follows the branches and tail calls of a file's 64-bit code. Every address that it gives is the
// start of an instruction. A jump through a register or to another file is not followed.
class CodeWalker {
 public:
  // Both must outlive the walker.
  CodeWalker(const ElfFile& file, const std::vector<SymbolList>& symbols);

  ReachableCode walk(uint64_t entry) const;

 private:
  const ElfFile& file_;
  const std::vector<SymbolList>& symbols_;
  SymbolList stubs_;
  std::vector<uint64_t> function_starts_;  // sorted
};

}  // namespace ringside
