#include <gtest/gtest.h>

#include "base/text.h"
#include "cli/completer.h"
#include "support/tracepoints.h"

namespace ringside::testing {
namespace {

// The stem and the choices, or the kind.
std::string completed(std::string_view line) {
  FakeCatalog catalog;
  catalog.add("odd:$(reboot)", "int n", R"("")");
  const Completion made = complete_line(line, [&](const std::string&) { return &catalog; });
  if (made.kind == Completion::Kind::kFiles) return "files";
  if (made.kind == Completion::Kind::kPrograms) return "programs";
  return made.stem + "{" + join(made.choices, "|") + "}";
}

TEST(Completion, FollowsTheGrammar) {
  const std::pair<const char*, const char*> cases[] = {
      {"ringside sys", "{syscalls }"},
      {"ringside help prof", "{profile }"},
      {"ringside profile --fre", "{--freq }"},
      {"ringside profile --no-u", "{--no-user-callchain }"},
      {"ringside profile --unwind ", "{auto |dwarf |fp }"},
      {"ringside profile --unwind=d", "--unwind={dwarf }"},
      {"ringside profile --export ", "files"},
      {"ringside profile -F ", "{}"},
      {"ringside profile -- ", "programs"},
      {"ringside profile -- make ", "files"},
      {"ringside trace -e d", "{demo:}"},
      {"ringside trace -e demo:", "{demo:tick|demo:tock}"},
      {"ringside trace --event=demo:tick,raw", "--event=demo:tick,{raw_syscalls:}"},
      {"ringside trace -e 'demo:tock/n>1&&te", "demo:tock/n>1&&{text}"},
      {"ringside trace -e 'demo:to*/common_pi", "demo:to*/{common_pid}"},
      {"ringside trace -e 'uretprobe:f@\"/a/b\"/r", "uretprobe:f@\"/a/b\"/{retval}"},
      {"ringside trace -e demo:tick//e", "demo:tick//{exec=}"},
      {"ringside trace -e demo:tick//k", "{}"},
      {"ringside top -e demo:tick//stack/top", "demo:tick//stack/{top-add=|top-by=}"},
      {"ringside top -e demo:tock//key=te", "demo:tock//key={text}"},
      {"ringside top -e demo:tock -k te", "{text}"},
      {"ringside trace -e odd:", "{}"},
  };
  for (const auto& [line, expected] : cases) EXPECT_EQ(completed(line), expected) << line;
}

}  // namespace
}  // namespace ringside::testing
