// System calls that are hard to pair. Each argument is one step; see main().

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <thread>

namespace {

void nap(long microseconds) {
  const timespec span{0, microseconds * 1000};
  ::syscall(SYS_nanosleep, &span, nullptr);
}

long now_in_microseconds(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000 + now.tv_nsec / 1000;
}

// Sleeps of 1.1 ms and 1.9 ms in turn. Priority, if it may be had, keeps a busy machine from
// stretching them.
void two_modes() {
  ::prctl(PR_SET_TIMERSLACK, 1);
  const sched_param priority{1};
  ::sched_setscheduler(0, SCHED_FIFO, &priority);
  for (int i = 0; i < 400; ++i) nap(i % 2 == 0 ? 1100 : 1900);
}

// The handler returns into a call that has failed, so rt_sigreturn's own result is -EINTR.
void interrupt_calls() {
  sigset_t only;
  ::sigemptyset(&only);
  const sigset_t none = only;
  ::sigaddset(&only, SIGUSR1);
  ::sigprocmask(SIG_BLOCK, &only, nullptr);
  std::signal(SIGUSR1, [](int) {});
  for (int i = 0; i < 5; ++i) {
    std::raise(SIGUSR1);
    ::sigsuspend(&none);
  }
}

void make_children() {
  for (int i = 0; i < 3; ++i) {
    if (::fork() == 0) ::_exit(0);
    ::wait(nullptr);
  }
}

// Seven calls of getppid that seccomp refuses.
void be_refused() {
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{4, rules};
  ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) std::abort();
  for (int i = 0; i < 7; ++i) ::syscall(SYS_getppid);
}

// Each call starts on one CPU and returns on the other.
void move_between_cpus() {
  for (size_t i = 0; i < 20; ++i) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(i % 2, &set);
    ::sched_setaffinity(0, sizeof set, &set);
  }
}

}  // namespace

extern "C" {

[[gnu::noinline]] void inner_work() {
  nap(100);
  asm volatile("");
}

[[gnu::noinline]] void outer_work() {
  for (int i = 0; i < 3; ++i) inner_work();
  asm volatile("");
}

[[gnu::noinline]] void burn_cpu() {
  const long until = now_in_microseconds(CLOCK_THREAD_CPUTIME_ID) + 50'000;
  while (now_in_microseconds(CLOCK_THREAD_CPUTIME_ID) < until) {
    for (int i = 0; i < 100'000; ++i) asm volatile("");
  }
}
}

extern "C" [[gnu::noinline]] void nap_below_a_large_frame() {
  char frame[9000];
  nap(60'000);
  asm volatile("" : : "r"(frame) : "memory");
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string_view step = argv[i];
    if (step == "modes") {
      two_modes();
    } else if (step == "signals") {
      interrupt_calls();
    } else if (step == "children") {
      make_children();
    } else if (step == "refused") {
      be_refused();
    } else if (step == "move") {
      move_between_cpus();
    } else if (step == "nest") {
      for (int round = 0; round < 4; ++round) outer_work();
    } else if (step == "burn") {
      burn_cpu();
    } else if (step == "numbers") {
      for (long number = 1000; number < 6000; ++number) ::syscall(number);
    } else if (step == "deep") {
      nap_below_a_large_frame();
#ifdef __x86_64__
    } else if (step == "32-bit") {
      long number = 20;  // getpid there, and writev here
      asm volatile("int $0x80" : "+a"(number) : : "r8", "r9", "r10", "r11", "memory");
#endif
    } else if (step == "thread-exec") {
      std::thread([argv] { ::execl(argv[0], argv[0], nullptr); }).join();
    } else {
      return 2;
    }
  }
}
