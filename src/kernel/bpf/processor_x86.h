#pragma once

// For BPF programs: what depends on the processor.

#include "kernel/bpf/kernel_types.h"

// A perf_event program's context starts with struct pt_regs, whose layout is part of the ABI.
static __always_inline bool sampled_with_irqs_off(const void* context) {
  enum { kFlagsRegister = 18, kInterruptFlag = 1 << 9 };
  return (((const volatile __u64*)context)[kFlagsRegister] & kInterruptFlag) == 0;
}
