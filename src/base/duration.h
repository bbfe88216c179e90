#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "base/result.h"

namespace ringside {

// A duration, or a moment on the run's clock.
using Nanos = uint64_t;

inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanos kSecond = 1000 * kMillisecond;
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

// "1.5ms", "10s", "2m", "1h". A bare number is in `bare_unit`.
Result<Nanos> parse_duration(std::string_view text, Nanos bare_unit);

// Three significant digits in the unit that suits: "1.50 ms".
std::string format_duration(Nanos duration);

}  // namespace ringside
