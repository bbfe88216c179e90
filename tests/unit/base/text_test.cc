#include "base/text.h"

#include <gtest/gtest.h>

#include "base/duration.h"
#include "base/escape.h"
#include "base/id_list.h"

namespace ringside {
namespace {

TEST(Glob, MatchesShellPatterns) {
  EXPECT_TRUE(glob_match("sched:sched_wak*", "sched:sched_wakeup"));
  EXPECT_TRUE(glob_match("*a*b?", "xxaxabbc"));
  EXPECT_TRUE(glob_match("[a-c][!x][^y]", "bzz"));
  EXPECT_TRUE(glob_match("[]]\\*[", "]*["));
  EXPECT_TRUE(glob_match("**", ""));
  EXPECT_FALSE(glob_match("a*", "ba"));
  EXPECT_FALSE(glob_match("[!a-c]", "b"));
  EXPECT_FALSE(glob_match("*a*a*a*a*a*a*a*a*b", std::string(5000, 'a')));
}

TEST(Suggestions, OfferOnlyWhatIsClose) {
  EXPECT_EQ(did_you_mean("trcae", {"top", "trace"}, "no"), "did you mean 'trace'?");
  EXPECT_EQ(did_you_mean("banana", {"top", "trace"}, "no"), "no");
}

TEST(Escape, LeavesNoControlBytes) {
  EXPECT_EQ(printable("a\n\x1b[0m\x7f é \xc3 \xc2\x9b"), "a\\n\\x1b[0m\\x7f é \\xc3 \\xc2\\x9b");
  EXPECT_EQ(printable("\xed\xa0\x80\xc0\x80"), "\\xed\\xa0\\x80\\xc0\\x80");
}

TEST(Escape, JsonIsValidUtf8) {
  EXPECT_EQ(json_string("\"\\\n\x01é\xff\u2028"), "\"\\\"\\\\\\n\\u0001é\ufffd\\u2028\"");
  EXPECT_EQ(valid_utf8("é\xe2\x82"), "é\ufffd\ufffd");
}

TEST(Duration, ReadsUnitsAndFractions) {
  EXPECT_EQ(*parse_duration("1.5ms", 1), 1'500'000U);
  EXPECT_EQ(*parse_duration("2m", 1), 120 * kSecond);
  EXPECT_EQ(*parse_duration(".25s", 1), 250 * kMillisecond);
  EXPECT_EQ(*parse_duration("200", kMillisecond), 200 * kMillisecond);
  EXPECT_EQ(format_duration(1'500'000), "1.50 ms");
}

TEST(Duration, RefusesTheRest) {
  for (const char* text : {"", "ms", "-1s", "1.s", "1.2.3s", "10x", "1 s", "1.5ns", "1e3",
                           "99999999999999h", "99999999999999999999999"}) {
    EXPECT_FALSE(parse_duration(text, 1).ok()) << text;
  }
}

TEST(IdList, ReadsRangesAndWritesThemBack) {
  EXPECT_EQ(*parse_id_list("7,0-3,2"), (IdList{0, 1, 2, 3, 7}));
  EXPECT_EQ(format_id_list({0, 1, 2, 3, 7}), "0-3,7");
  for (const char* text : {"", "1,", "3-1", "-1", "a", "1-2-3", "0-2000000000"}) {
    EXPECT_FALSE(parse_id_list(text).ok()) << text;
  }
}

TEST(Error, PointsAtTheFault) {
  EXPECT_EQ(usage_error("bad").pointing_at("a\n+", 2).with_fix("mend it").message(),
            "ringside: bad\n  a\\n+\n     ^\n  mend it\n");
}

}  // namespace
}  // namespace ringside
