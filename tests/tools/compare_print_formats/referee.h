#pragma once

#include <map>
#include <string>

#include "tools/compare_print_formats/causes.h"

namespace ringside::compare {

// Writes the C that lets a compiler settle disagreements about a value: see referee_prelude.h.
class Referee {
 public:
  void add(const Difference& difference);
  std::string program() const;

 private:
  std::map<std::string, int> cases_by_argument_;
  std::string cases_;
};

}  // namespace ringside::compare
