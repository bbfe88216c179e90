// A little of everything that is read from a binary. It is never run.

int elsewhere(void*);
int counter;
unsigned short semaphore __attribute__((section(".probes")));

#ifdef __x86_64__
#define WORD ".8byte "
#else
#define WORD ".4byte "
#endif

static inline int inlined(int n) { return elsewhere(&n) + counter; }

int with_a_probe(int n) {
  __asm__ volatile(
      "1: nop\n"
      ".pushsection .note.stapsdt,\"?\",\"note\"\n"
      ".balign 4\n"
      ".4byte 8, 3f - 2f, 3\n"
      ".asciz \"stapsdt\"\n"
      "2: " WORD
      "1b, 0, semaphore\n"
      ".asciz \"seed\", \"probe\"\n"
      ".asciz \"-4@%edi 8@-8(%rbp) 1@%ah 4@$5 8f@%xmm0 4@4+counter(%rip) 2@(%rax,%rbx,2)\"\n"
      "3: .balign 4\n"
      ".popsection");
  return n > 3 ? inlined(n) : inlined(n * 7) + 1;
}

int realigns(int n) __asm__("_ZN4seed8realignsIiEEiT_");
int realigns(int n) {
  _Alignas(64) char fixed[64];
  return elsewhere(fixed) + elsewhere(__builtin_alloca(n));
}

int tail_call(void) __asm__("_RNvCs1234_4seed9tail_call");
int tail_call(void) { return with_a_probe(counter); }

static void* choose(void) { return tail_call; }
int indirect(void) __attribute__((ifunc("choose")));
int calls_indirect(void) { return indirect() + 1; }
