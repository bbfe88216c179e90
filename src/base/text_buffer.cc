#include "base/text_buffer.h"

#include <algorithm>

namespace ringside {

void TextBuffer::grow(size_t more) {
  constexpr size_t kSmallest = 256;
  capacity_ = std::max({kSmallest, capacity_ * 2, size_ + more});
  auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
  put_text(larger.get(), view());
  data_ = std::move(larger);
}

}  // namespace ringside
