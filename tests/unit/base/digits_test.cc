#include "base/digits.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "base/text_buffer.h"

namespace ringside {
namespace {

void expect_like_fmt(uint64_t value) {
  TextBuffer out;
  out.append_unsigned(value);
  out.append(' ');
  out.append_signed(static_cast<int64_t>(value));
  out.append(' ');
  out.append_hex(value);
  out.append(' ');
  out.commit(put_hex(out.reserve(kDigitsRoom), value, 12));
  ASSERT_EQ(out.view(), fmt::format("{0} {1} {0:x} {0:012x}", value, static_cast<int64_t>(value)));
}

TEST(Digits, AgreeWithFmtAtEveryLength) {
  for (uint64_t power = 1, i = 0; i < 20; ++i, power *= 10) {
    for (const uint64_t value : {power - 1, power, power + 1}) expect_like_fmt(value);
  }
  std::mt19937_64 random(1);
  for (int bits = 0; bits < 64; ++bits) {
    expect_like_fmt(uint64_t{1} << bits);
    for (int i = 0; i < 200; ++i) expect_like_fmt(random() >> bits);
  }
}

TEST(Digits, PadsWithZeros) {
  TextBuffer out;
  out.commit(put_padded(out.reserve(kDigitsRoom), 4205, 6));
  EXPECT_EQ(out.view(), "004205");
}

}  // namespace
}  // namespace ringside
