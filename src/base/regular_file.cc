#include "base/regular_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

namespace ringside {
namespace {

// Their files look regular, but opening one can act: closing tracefs's free_buffer frees a ring.
bool is_kernel_interface(int fd) {
  constexpr std::array<long, 11> kFileSystems = {
      PROC_SUPER_MAGIC, SYSFS_MAGIC,    TRACEFS_MAGIC,      DEBUGFS_MAGIC,
      SECURITYFS_MAGIC, SELINUX_MAGIC,  CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,
      BPF_FS_MAGIC,     EFIVARFS_MAGIC, PSTOREFS_MAGIC};
  struct statfs system {};
  return ::fstatfs(fd, &system) == 0 &&
         std::find(kFileSystems.begin(), kFileSystems.end(), system.f_type) != kFileSystems.end();
}

}  // namespace

Fd locate_file(const std::string& path) { return Fd(::open(path.c_str(), O_PATH | O_CLOEXEC)); }

Fd open_regular_file(const std::string& path) { return reopen_if_regular(locate_file(path)); }

Fd reopen_if_regular(const Fd& path_only) {
  struct stat status {};
  if (!path_only.valid() || ::fstat(path_only.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      is_kernel_interface(path_only.get())) {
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
