#pragma once

#include "base/text_buffer.h"

namespace ringside {

// Buffered output. Writers append whole lines, so a flush never cuts one.
class Sink {
 public:
  virtual ~Sink() = default;

  TextBuffer& buffer() { return buffer_; }
  void flush_if_full() {
    if (buffer_.size() >= kFlushSize) flush();
  }
  virtual void flush() = 0;

 private:
  // Large enough to make system calls rare, small enough to stay in the cache.
  static constexpr size_t kFlushSize = size_t{128} * 1024;

  TextBuffer buffer_;
};

}  // namespace ringside
