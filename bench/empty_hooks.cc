// empty_hooks PID nothing|clock [TRACEPOINT...]: until PID exits, holds a BPF program on each raw
// tracepoint that does nothing, or only reads the clock. No tracer can cost less.

#include <bpf/bpf.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const bpf_insn code[] = {{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns},
                           {.code = BPF_ALU64 | BPF_MOV | BPF_K},
                           {.code = BPF_JMP | BPF_EXIT}};
  const auto used = std::span(code).subspan(std::string_view(argv[2]) == "clock" ? 0 : 1);
  for (int i = 3; i < argc; ++i) {
    const int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "empty", "Dual BSD/GPL",
                                      used.data(), used.size(), nullptr);
    if (program < 0 || bpf_raw_tracepoint_open(argv[i], program) < 0) {
      std::perror(argv[i]);
      return 1;
    }
  }
  pollfd process{static_cast<int>(::syscall(SYS_pidfd_open, std::atoi(argv[1]), 0)), POLLIN};
  return process.fd >= 0 && ::poll(&process, 1, -1) == 1 ? 0 : 1;
}
