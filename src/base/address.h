#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "base/result.h"

namespace ringside {

// Decimal, or hex after "0x". Sixteen digits are hex too, as nm and /proc/kallsyms print them.
std::optional<uint64_t> parse_address_number(std::string_view text);

// "NUMBER" or "SYMBOL", with an optional "+NUMBER".
Result<uint64_t> parse_address(std::string_view text,
                               const std::function<Result<uint64_t>(std::string_view)>& look_up);

}  // namespace ringside
