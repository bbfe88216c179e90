#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringside {

// Every piece, the empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);
// The pieces between runs of white space.
std::vector<std::string_view> split_words(std::string_view text);
std::string_view trim(std::string_view text);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// Removes the prefix, if the text has it.
inline bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// The whole text as a number that fits T, or nothing.
template <typename T>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  T value{};
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value, base);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return value;
}

// Two lower-case digits for each byte.
std::string hex_of(std::string_view bytes);

// Shell patterns: *, ?, [a-z], [!x] and [^x]. A backslash makes the next byte literal.
bool glob_match(std::string_view pattern, std::string_view text);
bool has_wildcard(std::string_view text);

// "did you mean 'x'?" if a candidate is close to `typed`, else `otherwise`.
std::string did_you_mean(std::string_view typed, const std::vector<std::string>& candidates,
                         std::string_view otherwise);

// Terminal columns that valid UTF-8 takes, counting one a code point.
size_t display_width(std::string_view text);

// "1 event", "2 events".
std::string count_of(uint64_t count, std::string_view noun);

}  // namespace ringside
