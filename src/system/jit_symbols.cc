#include "system/jit_symbols.h"

#include "base/shorten.h"
#include "base/text.h"

namespace ringside {
namespace {

constexpr size_t kMaxJitName = 4096;
constexpr size_t kJitNodeSize = 80;  // about what a map or a set spends on each entry

// The JVM writes 0x before its numbers; Node does not.
std::optional<uint64_t> take_jit_number(std::string_view& line) {
  std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line = trim(line.substr(word.size()));
  if (word.starts_with("0x")) word.remove_prefix(2);
  return parse_integer<uint64_t>(word, 16);
}

}  // namespace

size_t JitSymbols::add_lines(std::string_view text) {
  size_t taken = 0;
  for (size_t end = 0; (end = text.find('\n', taken)) != text.npos; taken = end + 1) {
    add_line(trim(text.substr(taken, end - taken)));
  }
  return taken;
}

void JitSymbols::add_line(std::string_view line) {
  const std::optional<uint64_t> start = take_jit_number(line);
  const std::optional<uint64_t> size = take_jit_number(line);
  if (!start || !size || *start + *size <= *start || line.empty()) return;
  const uint64_t end = *start + *size;

  auto first = code_.lower_bound(*start);
  if (first != code_.begin() && std::prev(first)->second.end > *start) --first;
  code_.erase(first, code_.lower_bound(end));
  std::string room;
  const auto [name, is_new] = names_.emplace(shorten(line, kMaxJitName, room));
  if (is_new) names_size_ += name->size() + kJitNodeSize;
  code_.emplace(*start, Code{end, *name});
}

std::optional<SymbolMatch> JitSymbols::at(uint64_t address) const {
  auto after = code_.upper_bound(address);
  if (after == code_.begin() || (--after)->second.end <= address) return std::nullopt;
  return SymbolMatch{after->second.name, after->first};
}

size_t JitSymbols::size() const { return names_size_ + code_.size() * kJitNodeSize; }

}  // namespace ringside
