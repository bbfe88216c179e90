#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "system/modules.h"

namespace ringside {

// The first bytes of a function of the module's 64-bit code. `subject` is "SIZE FUNCTION\nPATH".
// The path only tells answers apart in a recording: here it may be another file's.
Result<std::string> read_function_code(Modules& modules, Module& module, std::string_view subject);

}  // namespace ringside
