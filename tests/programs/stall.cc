// stall CPU MS: keeps a CPU in the kernel for that long. It locks the machine up: run it in a
// guest. On the caller's own CPU only preemption is off. On another, interrupts are off too, and
// the caller's CPU waits with preemption off.

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <cstdint>
#include <cstdlib>
#include <string>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  bpf_object* object = bpf_object__open((std::string(argv[0]) + ".bpf.o").c_str());
  if (object == nullptr || bpf_object__load(object) != 0) return 1;
  const uint64_t nanoseconds = std::strtoull(argv[2], nullptr, 10) * 1'000'000;
  bpf_test_run_opts run{};
  run.sz = sizeof run;
  run.ctx_in = &nanoseconds;
  run.ctx_size_in = sizeof nanoseconds;
  run.flags = BPF_F_TEST_RUN_ON_CPU;
  run.cpu = static_cast<uint32_t>(std::atoi(argv[1]));
  const int program = bpf_program__fd(bpf_object__next_program(object, nullptr));
  return bpf_prog_test_run_opts(program, &run) == 0 ? 0 : 1;
}
