// A virtual machine with one vCPU whose exits are known. Each argument is a step:
//   io=N, hlt=N   N exits of that kind, which come out to this program
//   slow=N        as io, and this program sleeps for 20 ms in each
//   cpuid=N       N exits that the kernel handles, then one of io
//   touch=N       writes to N pages, each in 2 MiB of its own, then one exit of io
//   mmio=N        reads N pages where there is no memory
//   remap         takes the memory away and gives it back, so KVM drops its page tables
//   kvmclock      the guest turns kvmclock on
//   shift=N       moves kvmclock N seconds on
//   read=N        N times: the guest reads kvmclock, writes to port 0x11, and reads it again;
//                 prints "clock BEFORE AFTER"
//   pause         prints "ready" and waits for a byte on stdin
#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

// The guest's code, for flat 32-bit mode. It is copied to address 0. KVM keeps the clock's 32
// bytes at 0x1000; a snapshot is those and then the TSC.
asm(R"(
  .pushsection .rodata
  .code32
guest_start:
guest_io:
  out %al, $0x10
  jmp guest_io
guest_hlt:
  hlt
  jmp guest_hlt
guest_cpuid:
  xor %eax, %eax
  cpuid
  dec %esi
  jnz guest_cpuid
  jmp guest_io
guest_touch:
  mov %esi, %ebx
  shl $21, %ebx
  movb $1, (%ebx)
  dec %esi
  jnz guest_touch
  jmp guest_io
guest_mmio:
  mov $0xc0000000, %ebx
1:
  mov (%ebx), %al
  add $0x1000, %ebx
  jmp 1b
guest_kvmclock:
  mov $0x4b564d01, %ecx
  mov $0x1001, %eax
  xor %edx, %edx
  wrmsr
  jmp guest_io
.macro snapshot at
1:
  mov $0x1000, %esi
  mov $\at, %edi
  mov $8, %ecx
  rep movsl
  rdtsc
  mov %eax, \at + 32
  mov %edx, \at + 36
  mov 0x1000, %eax
  cmp \at, %eax
  jne 1b
.endm
guest_read:
  snapshot 0x1100
  out %al, $0x11
  snapshot 0x1200
  out %al, $0x10
  jmp guest_read
guest_end:
  .code64
  .popsection
)");
extern "C" const char guest_start[], guest_io[], guest_hlt[], guest_cpuid[], guest_touch[],
    guest_mmio[], guest_kvmclock[], guest_read[], guest_end[];

namespace {

constexpr size_t kMemorySize = size_t{256} << 20;

int checked(int result, const char* what) {
  if (result >= 0) return result;
  std::perror(what);
  std::exit(1);
}

struct Snapshot {
  uint32_t version;
  uint32_t padding;
  uint64_t tsc_timestamp;
  uint64_t system_time;
  uint32_t multiplier;
  int8_t shift;
  uint8_t rest[3];
  uint64_t tsc;

  unsigned long nanoseconds() const {
    const uint64_t cycles = tsc - tsc_timestamp;
    const uint64_t scaled = shift < 0 ? cycles >> -shift : cycles << shift;
    return system_time + static_cast<uint64_t>(__uint128_t{scaled} * multiplier >> 32);
  }
};

class TinyVm {
 public:
  TinyVm() {
    const int kvm = checked(::open("/dev/kvm", O_RDWR), "/dev/kvm");
    vm_ = checked(::ioctl(kvm, KVM_CREATE_VM, 0), "KVM_CREATE_VM");
    memory_ = static_cast<char*>(
        ::mmap(nullptr, kMemorySize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    ::madvise(memory_, kMemorySize, MADV_NOHUGEPAGE);
    std::memcpy(memory_, guest_start, address_of(guest_end));
    set_memory(kMemorySize);
    vcpu_ = checked(::ioctl(vm_, KVM_CREATE_VCPU, 0), "KVM_CREATE_VCPU");
    state_ = static_cast<kvm_run*>(
        ::mmap(nullptr, sizeof(kvm_run), PROT_READ | PROT_WRITE, MAP_SHARED, vcpu_, 0));

    kvm_sregs special{};
    checked(::ioctl(vcpu_, KVM_GET_SREGS, &special), "KVM_GET_SREGS");
    kvm_segment flat{
        .limit = ~0U, .selector = 16, .type = 3, .present = 1, .db = 1, .s = 1, .g = 1};
    special.ds = special.es = special.ss = flat;
    flat.selector = 8;
    flat.type = 11;
    special.cs = flat;
    special.cr0 |= 1;
    checked(::ioctl(vcpu_, KVM_SET_SREGS, &special), "KVM_SET_SREGS");
  }

  void set_memory(size_t size) const {
    const kvm_userspace_memory_region region{
        .memory_size = size, .userspace_addr = reinterpret_cast<uintptr_t>(memory_)};
    checked(::ioctl(vm_, KVM_SET_USER_MEMORY_REGION, &region), "KVM_SET_USER_MEMORY_REGION");
  }

  void jump(const char* label, uint64_t count = 0) const {
    // Finishes the instruction that made the last exit, without entering the guest.
    state_->immediate_exit = 1;
    ::ioctl(vcpu_, KVM_RUN, 0);
    state_->immediate_exit = 0;
    const kvm_regs registers{.rsi = count, .rip = address_of(label), .rflags = 2};
    checked(::ioctl(vcpu_, KVM_SET_REGS, &registers), "KVM_SET_REGS");
  }

  void run_until(uint32_t reason) const {
    checked(::ioctl(vcpu_, KVM_RUN, 0), "KVM_RUN");
    if (state_->exit_reason == reason) return;
    std::fprintf(stderr, "exit %u, not %u\n", state_->exit_reason, reason);
    std::exit(1);
  }

  void shift_clock(uint64_t seconds) const {
    kvm_clock_data now{};
    checked(::ioctl(vm_, KVM_GET_CLOCK, &now), "KVM_GET_CLOCK");
    const kvm_clock_data later{.clock = now.clock + seconds * 1'000'000'000};
    checked(::ioctl(vm_, KVM_SET_CLOCK, &later), "KVM_SET_CLOCK");
  }

  unsigned long clock_at(size_t address) const {
    Snapshot snapshot{};
    std::memcpy(&snapshot, memory_ + address, sizeof snapshot);
    return snapshot.nanoseconds();
  }

 private:
  static uint64_t address_of(const char* label) {
    return reinterpret_cast<uintptr_t>(label) - reinterpret_cast<uintptr_t>(guest_start);
  }

  int vm_;
  int vcpu_;
  char* memory_;
  kvm_run* state_;
};

bool take_step(const TinyVm& vm, const std::string& name, uint64_t count) {
  if (name == "io" || name == "slow" || name == "hlt" || name == "mmio") {
    vm.jump(name == "hlt" ? guest_hlt : name == "mmio" ? guest_mmio : guest_io);
    for (uint64_t i = 0; i < count; ++i) {
      vm.run_until(name == "hlt" ? KVM_EXIT_HLT : name == "mmio" ? KVM_EXIT_MMIO : KVM_EXIT_IO);
      if (name == "slow") ::usleep(20'000);
    }
  } else if (name == "cpuid" || name == "touch" || name == "kvmclock") {
    vm.jump(name == "cpuid" ? guest_cpuid : name == "touch" ? guest_touch : guest_kvmclock, count);
    vm.run_until(KVM_EXIT_IO);
  } else if (name == "read") {
    vm.jump(guest_read);
    for (uint64_t i = 0; i < count; ++i) {
      vm.run_until(KVM_EXIT_IO);
      vm.run_until(KVM_EXIT_IO);
      std::printf("clock %lu %lu\n", vm.clock_at(0x1100), vm.clock_at(0x1200));
    }
  } else if (name == "remap") {
    vm.set_memory(0);
    vm.set_memory(kMemorySize);
  } else if (name == "shift") {
    vm.shift_clock(count);
  } else if (name == "pause") {
    std::puts("ready");
    std::fflush(stdout);
    char byte = 0;
    checked(static_cast<int>(::read(0, &byte, 1)), "stdin");
  } else {
    return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const TinyVm vm;
  for (int i = 1; i < argc; ++i) {
    const std::string step = argv[i];
    const size_t equals = step.find('=');
    const uint64_t count = equals == step.npos ? 1 : std::stoull(step.substr(equals + 1));
    if (take_step(vm, step.substr(0, equals), count)) continue;
    std::fprintf(stderr, "there is no step '%s'\n", argv[i]);
    return 2;
  }
}
