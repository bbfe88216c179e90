#pragma once

#include <memory>
#include <string>

#include "kernel/mapped_file.h"
#include "kernel/target_root.h"
#include "system/jit_symbols.h"

namespace ringside {

// Follows one process's /tmp/perf-PID.map, which may appear late, grow, or be written afresh.
class JitMap {
 public:
  JitMap(std::shared_ptr<const TargetRoot> root, JitOwner owner);

  // Reads what is new. False if some of it was left out, to grow by no more than `room` bytes.
  bool refresh(size_t room);
  // After this the file, which the next process with the pid may reuse, is never read again.
  void close();
  bool is_open() const { return root_ != nullptr; }

  const std::string& path() const { return path_; }
  const JitSymbols& symbols() const { return symbols_; }

 private:
  void reopen();
  bool read_more(size_t max_size);
  std::string read(uint64_t offset, size_t size) const;

  std::shared_ptr<const TargetRoot> root_;
  JitOwner owner_;
  std::string path_;
  Fd fd_;
  FileStamp stamp_;
  uint64_t position_ = 0;
  std::string last_read_;  // the bytes before position_, to notice a file that was rewritten
  uint64_t total_read_ = 0;
  JitSymbols symbols_;
};

}  // namespace ringside
