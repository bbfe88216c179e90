#include "cli/utilities.h"

#include <cstdio>

#include "base/escape.h"
#include "base/file.h"

namespace ringside {

void StderrMessages::say(Level level, std::string_view text) {
  if (level != Level::kDetail) fmt::print(stderr, "ringside: {}\n", printable(text));
}

}  // namespace ringside
