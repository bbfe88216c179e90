#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace ringside {

// Gives each distinct text a small id, counting up from 0, and keeps one copy of it.
class Interner {
 public:
  static constexpr uint32_t kEmpty = 0;
  // Stands for every new text once a limit is reached.
  static constexpr uint32_t kOverflow = 1;
  static constexpr std::string_view kOverflowText = "[too many names]";

  // The limits don't count the two texts above.
  explicit Interner(size_t max_texts = size_t{1} << 20, size_t max_bytes = size_t{32} << 20);
  Interner(Interner&&) noexcept;
  Interner& operator=(Interner&&) noexcept;
  ~Interner();

  // Allocates only for a new text.
  uint32_t intern(std::string_view text);
  // Valid until clear(), also if the interner moves.
  std::string_view text(uint32_t id) const;
  // One more than the highest id.
  size_t size() const;
  // How many calls of intern() gave kOverflow, clear() or not.
  uint64_t overflowed() const;
  // Forgets every text, and so voids every id but the two above.
  void clear();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ringside
