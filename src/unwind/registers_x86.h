#pragma once

#include <cstdint>

namespace ringside {

// For attr.sample_regs_user: ax to sp, ip, and r8 to r15. Rules name more than the callee-saved
// ones: vfork keeps its return address in di, and a realigned frame is found through cx or r10.
inline constexpr uint64_t kUnwindRegisterMask = 0xff01ff;

}  // namespace ringside
