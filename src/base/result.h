#pragma once

#include <fmt/core.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace ringside {

// Each kind's value is the exit status that it leads to.
enum class ErrorKind { kFailure = 1, kUsage = 2, kCannotRun = 127 };

// What the user is told: the cause, then the fix. A syntax error also points into its text.
struct Error {
  ErrorKind kind = ErrorKind::kFailure;
  std::string cause;
  std::string fix;
  std::string excerpt;
  size_t caret = 0;
  int code = 0;  // errno, where a system call failed

  Error with_fix(std::string advice) &&;
  Error pointing_at(std::string_view text, size_t position) &&;
  // Puts "context: " before the cause.
  Error within(std::string_view context) &&;

  // The lines for stderr, with control bytes escaped.
  std::string message() const;
};

template <typename... Args>
Error failure(fmt::format_string<Args...> cause, Args&&... args) {
  return {.cause = fmt::format(cause, std::forward<Args>(args)...)};
}

// The command line is wrong.
template <typename... Args>
Error usage_error(fmt::format_string<Args...> cause, Args&&... args) {
  return {.kind = ErrorKind::kUsage, .cause = fmt::format(cause, std::forward<Args>(args)...)};
}

// "action: No such file or directory", with `code` kept.
Error system_error(int code, std::string_view action);

template <typename T = void>
class [[nodiscard]] Result {
 public:
  template <typename U = T>
  requires(std::is_constructible_v<T, U&&> && !std::is_same_v<std::remove_cvref_t<U>, Error> &&
           !std::is_same_v<std::remove_cvref_t<U>, Result>)
      // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint excludes Result.
      Result(U&& value)
      : value_(std::in_place, std::forward<U>(value)) {}
  Result(Error error) : error_(std::make_unique<Error>(std::move(error))) {}

  bool ok() const { return error_ == nullptr; }
  explicit operator bool() const { return ok(); }

  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  T take() { return std::move(*value_); }
  T value_or(T fallback) && { return ok() ? take() : std::move(fallback); }

  const Error& error() const { return *error_; }
  Error take_error() { return std::move(*error_); }

 private:
  std::optional<T> value_;
  std::unique_ptr<Error> error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::make_unique<Error>(std::move(error))) {}

  bool ok() const { return error_ == nullptr; }
  explicit operator bool() const { return ok(); }
  void take() {}

  const Error& error() const { return *error_; }
  Error take_error() { return std::move(*error_); }

 private:
  std::unique_ptr<Error> error_;
};

}  // namespace ringside

// Yields the value of a Result, or returns its error from the enclosing function.
#define TRY(...) RINGSIDE_TRY(RINGSIDE_JOIN(try_result_, __COUNTER__), __VA_ARGS__)
#define RINGSIDE_JOIN(a, b) RINGSIDE_PASTE(a, b)
#define RINGSIDE_PASTE(a, b) a##b
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared, not evaluated.
#define RINGSIDE_TRY(name, ...)               \
  ({                                          \
    auto name = (__VA_ARGS__);                \
    if (!name.ok()) return name.take_error(); \
    name.take();                              \
  })
// NOLINTEND(bugprone-macro-parentheses)
