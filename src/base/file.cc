#include "base/file.h"

#include <dirent.h>

#include <array>
#include <cerrno>
#include <memory>

namespace ringside {

Result<Fd> open_file(const std::string& path, int flags, int directory, mode_t mode) {
  Fd fd(::openat(directory, path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd.valid()) {
    const int code = errno;
    return system_error(code, "cannot open " + path);
  }
  return fd;
}

Result<std::string> read_file(const std::string& path, int directory) {
  const Fd fd = TRY(open_file(path, O_RDONLY, directory));
  return read_to_end(fd.get(), path);
}

Result<std::string> read_to_end(int fd, std::string_view name) {
  std::string text;
  std::array<char, 16384> block;
  while (true) {
    const ssize_t size = ::read(fd, block.data(), block.size());
    if (size == 0) return text;
    if (size > 0) {
      text.append(block.data(), static_cast<size_t>(size));
    } else if (const int code = errno; code != EINTR) {
      return system_error(code, fmt::format("cannot read {}", name));
    }
  }
}

Result<std::vector<std::string>> list_directory(const std::string& path, Entries wanted,
                                                int directory) {
  Fd fd = TRY(open_file(path, O_RDONLY | O_DIRECTORY, directory));
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(fd.get()), ::closedir);
  if (!stream) {
    const int code = errno;
    return system_error(code, "cannot list " + path);
  }
  fd.release();
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    if (wanted == Entries::kAll || entry->d_type == DT_DIR) names.emplace_back(name);
  }
  return names;
}

Result<> write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t size = ::write(fd, bytes.data(), bytes.size());
    if (size >= 0) {
      bytes.remove_prefix(static_cast<size_t>(size));
    } else if (errno != EINTR) {
      return write_error(errno, name);
    }
  }
  return {};
}

Error write_error(int code, std::string_view name) {
  Error error = system_error(code, fmt::format("cannot write to {}", name));
  if (code == ENOSPC || code == EDQUOT) {
    error.fix = "free some space, or write to another file system";
  } else if (code == EFBIG) {
    error.fix = "raise the limit on file sizes (ulimit -f)";
  } else {
    error.fix = "check that the destination exists and that you may write to it";
  }
  return error;
}

}  // namespace ringside
