#pragma once

#include <optional>
#include <string_view>

// Linux's numbers for signals and errors, which x86-64 and arm64 share.
namespace ringside {

// "SIGKILL", "SIGRTMIN+3"; empty if unknown. SIGRTMIN is 34, as in glibc and kill(1).
std::string_view signal_name(int number);
std::optional<int> signal_number(std::string_view name);

// "ENOENT" for 2, and the kernel's own such as "ERESTARTSYS"; empty if unknown.
std::string_view errno_name(int number);
std::optional<int> errno_number(std::string_view name);

}  // namespace ringside
