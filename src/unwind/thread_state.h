#pragma once

#include <array>
#include <bit>
#include <optional>

#include "event/raw_stack.h"
#include "unwind/registers.h"

namespace ringside {

// What is known of a thread in one frame: some registers, and the sample's copy of its stack.
class ThreadState {
 public:
  explicit ThreadState(const RawStack& raw)
      : abi_(raw.register_abi == kPerfAbi32 ? kAbi32 : kAbi64), copy_(raw.user_stack) {
    uint64_t mask = raw.register_abi == 0 ? 0 : raw.register_mask;
    for (size_t at = 0; mask != 0 && at + 8 <= raw.registers.size(); at += 8, mask &= mask - 1) {
      const auto bit = static_cast<size_t>(std::countr_zero(mask));
      if (bit < abi_.from_perf.size()) set(abi_.from_perf[bit], load<uint64_t>(&raw.registers[at]));
    }
    copy_start_ = get(abi_.stack_pointer).value_or(0);
  }

  const Abi& abi() const { return abi_; }
  uint64_t copy_start() const { return copy_start_; }
  uint64_t to_word(uint64_t value) const {
    return abi_.word_size == 4 ? value & UINT32_MAX : value;
  }

  std::optional<uint64_t> get(uint64_t number) const {
    if (number >= kRegisterCount || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }

  void set(uint8_t number, uint64_t value) {
    if (number >= kRegisterCount) return;
    values_[number] = to_word(value);
    known_ |= uint64_t{1} << number;
  }

  void forget(uint8_t number) { known_ &= ~(uint64_t{1} << number); }

  // For a step by frame pointer, which does not say where other registers were saved.
  void forget_all_but_frame() {
    known_ &= uint64_t{1} << abi_.stack_pointer | uint64_t{1} << abi_.frame_pointer |
              uint64_t{1} << abi_.program_counter;
  }

  std::optional<uint64_t> read_word(uint64_t address) const {
    const uint64_t into = address - copy_start_;
    if (into >= copy_.size() || copy_.size() - into < abi_.word_size) return std::nullopt;
    return abi_.word_size == 8 ? load<uint64_t>(&copy_[into]) : load<uint32_t>(&copy_[into]);
  }

 private:
  static constexpr uint64_t kPerfAbi32 = 1;  // PERF_SAMPLE_REGS_ABI_32

  const Abi& abi_;
  Bytes copy_;
  uint64_t copy_start_ = 0;
  uint64_t known_ = 0;
  std::array<uint64_t, kRegisterCount> values_{};
};

}  // namespace ringside
