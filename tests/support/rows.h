#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text.h"

namespace ringside::testing {

using Rows = std::vector<std::string>;

// The first words of each line, with single blanks, less rules and lines that start with the date.
inline Rows table_rows(const std::string& out, size_t most_words = SIZE_MAX) {
  Rows rows;
  for (const std::string_view line : split(out, '\n')) {
    std::vector<std::string_view> words = split_words(line);
    if (words.empty() || words[0] == "1970-01-01" || words[0].starts_with("---")) continue;
    words.resize(std::min(words.size(), most_words));
    rows.push_back(join(Rows(words.begin(), words.end()), " "));
  }
  return rows;
}

}  // namespace ringside::testing
