#include "base/result.h"

#include <algorithm>
#include <system_error>

#include "base/escape.h"
#include "base/text.h"

namespace ringside {
namespace {

// The part of a long text around the caret, and the caret under it.
std::string caret_lines(std::string_view text, size_t caret) {
  constexpr size_t kReach = 48;
  caret = std::min(caret, text.size());
  const size_t from = caret > kReach ? caret - kReach : 0;
  const std::string before = (from > 0 ? "..." : "") + printable(text.substr(from, caret - from));
  const std::string after =
      printable(text.substr(caret, kReach)) + (caret + kReach < text.size() ? "..." : "");
  return fmt::format("  {}{}\n  {:{}}^", before, after, "", display_width(before));
}

}  // namespace

Error Error::with_fix(std::string advice) && {
  fix = std::move(advice);
  return std::move(*this);
}

Error Error::pointing_at(std::string_view text, size_t position) && {
  excerpt = text;
  caret = position;
  return std::move(*this);
}

Error Error::within(std::string_view context) && {
  cause = fmt::format("{}: {}", context, cause);
  return std::move(*this);
}

std::string Error::message() const {
  std::string text = fmt::format("ringside: {}\n", printable(cause));
  if (!excerpt.empty()) text += caret_lines(excerpt, caret) + "\n";
  if (!fix.empty()) text += fmt::format("  {}\n", printable(fix));
  return text;
}

Error system_error(int code, std::string_view action) {
  return {.cause = fmt::format("{}: {}", action, std::generic_category().message(code)),
          .code = code};
}

}  // namespace ringside
