#pragma once

#include <cstdint>

namespace ringside {

// What a number measures. Reports hold numbers in these units, and renderers choose how they look.
enum class ValueUnit : uint8_t { kNone, kNanoseconds, kBytes, kPercent, kAddress };

}  // namespace ringside
