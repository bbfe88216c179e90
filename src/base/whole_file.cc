#include "base/whole_file.h"

#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "base/file.h"

namespace ringside {
namespace {

// With its slash.
std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Unlike realpath, this reaches a target that does not exist yet.
std::string follow_links(std::string path) {
  constexpr int kMostLinks = 40;
  std::array<char, PATH_MAX> link;
  for (int i = 0; i < kMostLinks; ++i) {
    const ssize_t size = ::readlink(path.c_str(), link.data(), link.size());
    if (size <= 0) break;
    path = (link[0] == '/' ? "" : folder_of(path)).append(link.data(), static_cast<size_t>(size));
  }
  return path;
}

std::string draft_name_beside(const std::string& target) {
  uint64_t random = 0;
  if (::getrandom(&random, sizeof random, GRND_NONBLOCK) < 0) random = 0;
  return fmt::format("{}.ringside-{}-{:x}", folder_of(target), ::getpid(), random);
}

std::string link_to_descriptor(const Fd& fd) { return fmt::format("/proc/self/fd/{}", fd.get()); }

bool is_stream(const struct stat& status) {
  return !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

}  // namespace

Result<WholeFile> WholeFile::create(const std::string& path) {
  WholeFile file;
  file.path_ = path;
  struct stat old {};
  // stat also applies fs.protected_symlinks, which readlink would pass by.
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || path.empty())) return write_error(errno, path);
  if (exists && is_stream(old)) {
    file.fd_.reset(::open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
    if (!file.fd_.valid()) return write_error(errno, path);
    return file;
  }
  if (exists && S_ISDIR(old.st_mode)) return write_error(EISDIR, path).with_fix("name a file");
  if (exists && ::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    return write_error(errno, path);
  }
  file.target_ = follow_links(path);
  TRY(file.open_draft());
  // Some file systems have no modes, and that is no reason to fail.
  if (exists) ::fchmod(file.fd_.get(), old.st_mode & ACCESSPERMS);
  return file;
}

WholeFile::WholeFile(WholeFile&& other) noexcept
    : path_(std::move(other.path_)),
      target_(std::move(other.target_)),
      draft_(std::exchange(other.draft_, {})),
      fd_(std::move(other.fd_)) {}

WholeFile::~WholeFile() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

// A draft with no name is gone even after SIGKILL, but needs /proc and a file system that can.
Result<> WholeFile::open_draft() {
  fd_.reset(::open(folder_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (fd_.valid() && ::access(link_to_descriptor(fd_).c_str(), F_OK) == 0) return {};
  std::string name = draft_name_beside(target_);
  fd_.reset();
  fd_.reset(::open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
  if (!fd_.valid()) return write_error(errno, path_);
  draft_ = std::move(name);
  return {};
}

Result<> WholeFile::name_draft() {
  std::string name = draft_name_beside(target_);
  const std::string link = link_to_descriptor(fd_);
  if (::linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    return write_error(errno, path_);
  }
  draft_ = std::move(name);
  return {};
}

Result<> WholeFile::write(std::string_view bytes) { return write_all(fd_.get(), bytes, path_); }

Result<> WholeFile::commit() {
  if (!target_.empty() && draft_.empty()) TRY(name_draft());
  // NFS reports a full disk only here.
  if (::close(fd_.release()) != 0 && errno != EINTR) return write_error(errno, path_);
  if (target_.empty()) return {};
  if (::rename(draft_.c_str(), target_.c_str()) != 0) return write_error(errno, path_);
  draft_.clear();
  return {};
}

void keep_as_old(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
    std::rename(path.c_str(), (path + ".old").c_str());
  }
}

Result<> check_writable(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !is_stream(status)) {
    TRY(WholeFile::create(path));
  } else if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) {
    return write_error(errno, path);
  }
  return {};
}

}  // namespace ringside
