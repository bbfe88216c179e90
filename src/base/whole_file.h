#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace ringside {

// A file that appears under its name whole, at commit(), or not at all. Until then an older file
// of that name is untouched. A symbolic link is followed; a FIFO or a device is written as named.
class WholeFile {
 public:
  static Result<WholeFile> create(const std::string& path);

  WholeFile(WholeFile&& other) noexcept;
  ~WholeFile();

  Result<> write(std::string_view bytes);
  Result<> commit();

 private:
  WholeFile() = default;

  Result<> open_draft();
  Result<> name_draft();

  std::string path_;    // as the user wrote it
  std::string target_;  // with links followed; empty when writing as named
  std::string draft_;   // the temporary name, while there is one
  Fd fd_;
};

// Renames a regular file to PATH.old.
void keep_as_old(const std::string& path);

// Whether a WholeFile could be written there. Leaves nothing behind and never opens a FIFO.
Result<> check_writable(const std::string& path);

}  // namespace ringside
