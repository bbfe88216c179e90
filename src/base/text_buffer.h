#pragma once

#include <cstring>
#include <memory>
#include <string_view>

#include "base/digits.h"

namespace ringside {

// A growing byte buffer for output. Hot paths reserve() once, write through the pointer with the
// put_* functions, and commit() where they stopped.
class TextBuffer {
 public:
  // Room for at least `size` more bytes. The pointer holds until the next call that adds.
  char* reserve(size_t size) {
    if (capacity_ - size_ < size || !data_) grow(size);
    return data_.get() + size_;
  }
  void commit(const char* end) { size_ = static_cast<size_t>(end - data_.get()); }

  void append(std::string_view text) { commit(put_text(reserve(text.size()), text)); }
  void append(char byte) {
    *reserve(1) = byte;
    ++size_;
  }
  void append_repeated(char byte, size_t count) {
    std::memset(reserve(count), byte, count);
    size_ += count;
  }
  void append_unsigned(uint64_t value) { commit(put_unsigned(reserve(kDigitsRoom), value)); }
  void append_signed(int64_t value) { commit(put_signed(reserve(kDigitsRoom), value)); }
  void append_hex(uint64_t value) { commit(put_hex(reserve(kDigitsRoom), value)); }

  std::string_view view() const { return {data_.get(), size_}; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  void truncate(size_t size) { size_ = size; }
  void clear() { size_ = 0; }

 private:
  void grow(size_t more);

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace ringside
