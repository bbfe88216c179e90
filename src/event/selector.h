#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace ringside {

// One `SOURCE/FILTER/ATTRIBUTE/.../` of an -e option, with its outer quotes removed.
struct Selector {
  struct Attribute {
    std::string name;  // spelt with '-'
    std::string value;
    size_t position = 0;  // in the option's text
  };

  std::string source;
  std::string filter;  // for a nested command, its options
  std::vector<Attribute> attributes;

  // The last one of that name.
  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }
};

// Checks the syntax, and that each attribute exists and has a value if it needs one.
Result<std::vector<Selector>> parse_selectors(std::string_view text);

// `kprobe:FUNCTION`, `uprobe:FUNCTION@FILE` and their return forms.
struct ProbeName {
  bool in_user_space = false;
  bool on_return = false;
  std::string function;
  std::string file;  // a path or a library's name

  std::string_view kind() const;
};

// Nothing if `source` is not a probe.
Result<std::optional<ProbeName>> parse_probe_name(std::string_view source);

}  // namespace ringside
