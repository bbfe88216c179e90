#include "kernel/facts.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "kernel/block_devices.h"

namespace ringside {
namespace {

// The text of a small file of procfs or sysfs.
Result<std::string> file_fact(const std::string& path) { return read_file(path); }

// The names in a folder, sorted, one a line.
Result<std::string> folder_fact(const std::string& path) {
  std::vector<std::string> names = TRY(list_directory(path, Entries::kAll));
  std::sort(names.begin(), names.end());
  return join(names, "\n");
}

struct FactKind {
  std::string_view name;
  Result<std::string> (*read)(const std::string& subject);
};

constexpr FactKind kFactKinds[] = {
    {"disk", describe_block_device},  //
    {"file", file_fact},              //
    {"folder", folder_fact},          //
};

}  // namespace

Result<std::string> read_fact(std::string_view kind, const std::string& subject) {
  for (const FactKind& known : kFactKinds) {
    if (known.name == kind) return known.read(subject);
  }
  return failure("there is no fact of the kind '{}'", kind);
}

}  // namespace ringside
