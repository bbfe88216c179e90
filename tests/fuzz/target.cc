#include "fuzz/target.h"

#include <fmt/format.h>

#include <cstdlib>
#include <cstring>

#include "base/escape.h"

namespace ringside::fuzz {

void require(bool condition, std::string_view what) {
  if (condition) return;
  fmt::print(stderr, "==ERROR: {}\n", printable(what));
  std::abort();
}

// Comparing each byte for the fuzzer's sake would take longer than the run itself.
__attribute__((no_sanitize("coverage"))) void require_printable(std::string_view text) {
  bool is_ascii = true;
  for (const char& each : text) {
    const auto byte = static_cast<uint8_t>(each);
    is_ascii = is_ascii && byte < 0x80;
    if (byte != 0x7f && (byte >= ' ' || byte == '\n' || byte == '\t')) continue;
    const auto at = static_cast<size_t>(&each - text.data());
    require(false, fmt::format("a control byte in {}", text.substr(at < 80 ? 0 : at - 80, 120)));
  }
  if (!is_ascii) require(valid_utf8(text) == text, "broken UTF-8 in the output");
}

void touch(std::string_view text) {
  static std::string copy;
  copy.assign(text);
}

std::string_view take_part(std::string_view& input) {
  const std::string_view part = input.substr(0, input.find(kCut));
  input.remove_prefix(std::min(input.size(), part.size() + kCut.size()));
  return part;
}

std::string_view Draw::bytes(size_t count) {
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(taken.size());
  return taken;
}

uint8_t Draw::byte() { return empty() ? 0 : static_cast<uint8_t>(bytes(1)[0]); }

uint64_t Draw::number() {
  constexpr uint8_t kFirstExtreme = 240;
  constexpr uint64_t kExtremes[] = {
      256,        4096,      65535,     1'000'000'000, INT32_MAX,          1U << 31,
      UINT32_MAX, 1UL << 32, 1UL << 62, INT64_MAX,     0xffffffff81000010, 1UL << 63,
      0UL - 4095, 0UL - 2,   UINT64_MAX};
  const uint8_t first = byte();
  if (first < kFirstExtreme) return first;
  if (first < UINT8_MAX) return kExtremes[first - kFirstExtreme];
  uint64_t value = 0;
  bytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace ringside::fuzz
