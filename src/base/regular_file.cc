#include "base/regular_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdlib>

namespace ringside {

Fd open_regular_file(const std::string& path) {
  return reopen_if_regular(Fd(::open(path.c_str(), O_PATH | O_CLOEXEC)));
}

Fd reopen_if_regular(const Fd& path_only) {
  struct stat status {};
  if (!path_only.valid() || ::fstat(path_only.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return {};
  }
  // O_NONBLOCK: a lease on the file would make us wait.
  const std::string link = "/proc/self/fd/" + std::to_string(path_only.get());
  return Fd(::open(link.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

std::string canonical_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return ::realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

}  // namespace ringside
