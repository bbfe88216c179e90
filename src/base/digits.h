#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/bytes.h"

// Numbers to text, eight digits at a time. Each function returns the end of what it wrote, and may
// scribble on up to kDigitsRoom bytes from `out`.
namespace ringside {

static_assert(std::endian::native == std::endian::little, "digits are packed first byte lowest");

inline constexpr size_t kDigitsRoom = 32;

inline char* put_text(char* out, std::string_view text) {
  if (!text.empty()) std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

namespace digits_detail {

inline constexpr uint64_t kZeros = 0x3030303030303030;
inline constexpr uint32_t kEightDigits = 100'000'000;

// One digit's value a byte, most significant first. `value` is below kEightDigits.
inline uint64_t spread_decimal(uint32_t value) {
  const uint64_t fours = (value / 10000) | (uint64_t{value % 10000} << 32);
  const uint64_t high_twos = ((fours * 10486) >> 20) & 0x0000007f0000007f;
  const uint64_t twos = high_twos | ((fours - high_twos * 100) << 16);
  const uint64_t tens = ((twos * 103) >> 10) & 0x000f000f000f000f;
  return tens | ((twos - tens * 10) << 8);
}

using Bytes16 [[gnu::vector_size(16)]] = int8_t;
using Words2 [[gnu::vector_size(16)]] = uint64_t;

// All sixteen digits, most significant first. The compiler picks the processor's vector unit.
inline Bytes16 hex_characters(uint64_t value) {
  const Words2 low = {__builtin_bswap64(value), 0};
  const Bytes16 nibbles =
      __builtin_shufflevector(std::bit_cast<Bytes16>(low >> 4), std::bit_cast<Bytes16>(low), 0, 16,
                              1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23) &
      0x0f;
  return nibbles + '0' + ((nibbles > 9) & ('a' - '0' - 10));
}

inline char* put_leading(char* out, uint32_t value) {
  const uint64_t digits = spread_decimal(value);
  const int skipped = std::countr_zero(digits | (uint64_t{1} << 56)) / 8;
  store(out, (digits + kZeros) >> (skipped * 8));
  return out + 8 - skipped;
}

}  // namespace digits_detail

// The last `width` (1 to 8) decimal digits of a value below 100,000,000, with leading zeros.
inline char* put_padded(char* out, uint32_t value, int width) {
  using namespace digits_detail;
  store(out, (spread_decimal(value) + kZeros) >> ((8 - width) * 8));
  return out + width;
}

inline char* put_unsigned(char* out, uint64_t value) {
  using namespace digits_detail;
  if (value < kEightDigits) return put_leading(out, static_cast<uint32_t>(value));
  const uint64_t upper = value / kEightDigits;
  if (upper < kEightDigits) {
    out = put_leading(out, static_cast<uint32_t>(upper));
  } else {
    out = put_leading(out, static_cast<uint32_t>(upper / kEightDigits));
    out = put_padded(out, static_cast<uint32_t>(upper % kEightDigits), 8);
  }
  return put_padded(out, static_cast<uint32_t>(value % kEightDigits), 8);
}

inline char* put_signed(char* out, int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  if (value >= 0) return put_unsigned(out, bits);
  *out = '-';
  return put_unsigned(out + 1, 0 - bits);
}

// Lower case, with no prefix, and with leading zeros up to `least` (1 to 16) digits.
inline char* put_hex(char* out, uint64_t value, int least = 1) {
  using namespace digits_detail;
  const int needed = (67 - std::countl_zero(value | 1)) / 4;
  const int count = needed > least ? needed : least;
  store(out, hex_characters(value << (16 - count) * 4));
  return out + count;
}

}  // namespace ringside
