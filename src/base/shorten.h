#pragma once

#include <string>
#include <string_view>

namespace ringside {

// The text, or as much of it as fits in `most` bytes before "...". `room` holds what is cut.
inline std::string_view shorten(std::string_view text, size_t most, std::string& room) {
  constexpr std::string_view kCutMark = "...";
  if (text.size() <= most) return text;
  return room.assign(text.substr(0, most - kCutMark.size())).append(kCutMark);
}

}  // namespace ringside
