// Touches one variable in known ways. It is not position-independent, so nm gives the address.

#include <cstdint>

extern "C" {

volatile uint64_t watched;

// The instructions are written out, since the test expects these very ones.
[[gnu::noinline]] void touch() {
  asm volatile(R"(
    movq $-2, watched(%%rip)
    mov $0x1234, %%eax
    lea watched(%%rip), %%rdi
    mov %%ah, (%%rdi)
    mov $3, %%ecx
    mov %%eax, -12(%%rdi,%%rcx,4)
    addq $1, (%%rdi)
    mov (%%rdi), %%rax
    mov $77, %%edx
    lock cmpxchg %%rdx, (%%rdi)
    mov $5, %%eax
    stosq
  )"
               :
               :
               : "rax", "rcx", "rdx", "rdi", "cc", "memory");
}
}

int main() { touch(); }
