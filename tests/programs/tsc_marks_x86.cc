// Makes the marker call of `load` 20 times in a quarter of a second, and prints the TSC around
// each: "clock BEFORE AFTER".
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

int main() {
  const auto tsc = [] {
    __builtin_ia32_lfence();
    const unsigned long long cycles = __builtin_ia32_rdtsc();
    __builtin_ia32_lfence();
    return cycles;
  };
  for (long serial = 0; serial < 20; ++serial) {
    const unsigned long long before = tsc();
    ::syscall(SYS_getppid, serial);
    const unsigned long long after = tsc();
    std::printf("clock %llu %llu\n", before, after);
    if (serial % 2 == 1) ::usleep(25'000);
  }
}
