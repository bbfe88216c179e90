#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace ringside {

// Where a run tells its user things that are neither results nor fatal.
class Messages {
 public:
  enum class Level {
    kWarning,  // a result may be incomplete: always shown
    kNotice,   // hidden by -q
    kDetail,   // shown by -v
  };

  virtual ~Messages() = default;
  virtual void say(Level level, std::string_view text) = 0;

  template <typename... Args>
  void warn(fmt::format_string<Args...> text, Args&&... args) {
    say(Level::kWarning, fmt::format(text, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void notice(fmt::format_string<Args...> text, Args&&... args) {
    say(Level::kNotice, fmt::format(text, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void detail(fmt::format_string<Args...> text, Args&&... args) {
    say(Level::kDetail, fmt::format(text, std::forward<Args>(args)...));
  }
};

}  // namespace ringside
