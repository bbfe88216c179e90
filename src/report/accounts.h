#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ringside {

// What became of every event of a run.
struct Accounts {
  // A count that only some runs have, such as pairs unmatched.
  struct Entry {
    std::string key;    // in JSON: "stacks_cut"
    std::string label;  // in text, after the number: "stacks cut short"
    uint64_t count = 0;
  };

  enum class Site { kNoChoice, kKernel, kUser };

  uint64_t events = 0;
  uint64_t lost = 0;
  uint64_t late = 0;
  uint64_t throttled = 0;
  std::vector<Entry> others;
  Site aggregated = Site::kNoChoice;

  // Adds to the entry with this key. JSON shows every entry; text leaves out the zeros.
  void add(std::string_view key, std::string_view label, uint64_t count);

  // "12 events, 0 lost, 1 late".
  std::string describe() const;
};

}  // namespace ringside
