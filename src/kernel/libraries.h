#pragma once

#include <string>
#include <vector>

#include "base/fd.h"
#include "elf/debug_file.h"
#include "kernel/targets.h"

namespace ringside {

struct TargetFile {
  std::string path;  // as the target sees it
  Fd fd;
  uint64_t device = 0;
  uint64_t inode = 0;
  DebugSearch debug_search;  // in the root that it was found in
};

// The distinct files that the targets have mapped to execute, opened inside their own mount
// namespaces. For a workload, those that its loader will map.
std::vector<TargetFile> list_target_files(const Targets& targets);

// This machine's libraries with one of these names.
std::vector<TargetFile> list_installed_libraries(const std::vector<std::string>& names);

// The files that `name` means: a path, or a name such as "libc" or "libssl.so.3". The targets'
// own come first; failing that, this machine's.
Result<std::vector<TargetFile>> find_target_files(const std::string& name, const Targets& targets);

}  // namespace ringside
