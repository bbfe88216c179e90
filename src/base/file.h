#pragma once

#include <fcntl.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace ringside {

// In all of these a relative `path` starts at `directory`. Descriptors are close-on-exec.
Result<Fd> open_file(const std::string& path, int flags, int directory = AT_FDCWD,
                     mode_t mode = 0666);

// Reads to the end, so it suits procfs and tracefs, whose files have no size.
Result<std::string> read_file(const std::string& path, int directory = AT_FDCWD);
Result<std::string> read_to_end(int fd, std::string_view name);

// Names in a directory, without "." and "..", in no order.
enum class Entries { kAll, kDirectories };
Result<std::vector<std::string>> list_directory(const std::string& path, Entries wanted,
                                                int directory = AT_FDCWD);

Result<> write_all(int fd, std::string_view bytes, std::string_view name);

// Gives a failed write its cause and fix.
Error write_error(int code, std::string_view name);

}  // namespace ringside
