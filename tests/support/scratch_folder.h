#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/file.h"

namespace ringside {

// A new folder for a test's files, removed with them.
class ScratchFolder {
 public:
  ScratchFolder() {
    if (::mkdtemp(path_.data()) == nullptr) std::abort();
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    for (const std::string& name : names()) ::unlink((*this / name).c_str());
    ::rmdir(path_.c_str());
  }

  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

  std::vector<std::string> names() const {
    auto names = list_directory(path_, Entries::kAll).take();
    std::sort(names.begin(), names.end());
    return names;
  }

 private:
  std::string path_ = "/tmp/ringside-test-XXXXXX";
};

}  // namespace ringside
