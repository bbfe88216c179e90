#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "elf/symbol_table.h"

namespace ringside {

// The lines of a JIT map: "START SIZE name", in hex. Code is freed and its place reused, so a later
// line takes over whatever it overlaps.
class JitSymbols {
 public:
  // Takes the whole lines at the start of `text`, and gives their length. Others are skipped.
  size_t add_lines(std::string_view text);

  // The name lasts as long as this object.
  std::optional<SymbolMatch> at(uint64_t address) const;
  size_t size() const;

 private:
  struct Code {
    uint64_t end;
    std::string_view name;
  };

  void add_line(std::string_view line);

  std::map<uint64_t, Code> code_;  // disjoint
  std::unordered_set<std::string> names_;
  size_t names_size_ = 0;
};

}  // namespace ringside
