#include "report/accounts.h"

#include <fmt/core.h>

namespace ringside {

void Accounts::add(std::string_view key, std::string_view label, uint64_t count) {
  for (Entry& entry : others) {
    if (entry.key == key) {
      entry.count += count;
      return;
    }
  }
  others.push_back({std::string(key), std::string(label), count});
}

std::string Accounts::describe() const {
  std::string text = fmt::format("{} events, {} lost", events, lost);
  const auto mention = [&](uint64_t count, std::string_view label) {
    if (count > 0) text += fmt::format(", {} {}", count, label);
  };
  mention(late, "late");
  mention(throttled, "throttled");
  for (const Entry& entry : others) mention(entry.count, entry.label);
  if (aggregated != Site::kNoChoice) {
    text +=
        aggregated == Site::kKernel ? ", aggregated in the kernel" : ", aggregated in user space";
  }
  return text;
}

}  // namespace ringside
