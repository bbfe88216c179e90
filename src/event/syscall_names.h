#pragma once

#include <cstdint>
#include <string_view>

namespace ringside {

// The name of a system call in this processor's 64-bit numbering; empty if unknown.
std::string_view syscall_name(int64_t number);

}  // namespace ringside
