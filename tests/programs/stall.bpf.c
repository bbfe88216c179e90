// Spins in the kernel for as many nanoseconds as its first argument says.

#include <linux/bpf.h>
// After the types that it uses.
#include <bpf/bpf_helpers.h>

enum { kMostTurns = 1 << 23 };

static long is_over(__u32 turn, __u64* deadline) { return bpf_ktime_get_ns() >= *deadline; }

static long spin_a_while(__u32 turn, __u64* deadline) {
  bpf_loop(kMostTurns, is_over, deadline, 0);
  return is_over(turn, deadline);
}

SEC("raw_tp")
int spin(struct bpf_raw_tracepoint_args* context) {
  __u64 deadline = bpf_ktime_get_ns() + context->args[0];
  bpf_loop(kMostTurns, spin_a_while, &deadline, 0);
  return 0;
}
