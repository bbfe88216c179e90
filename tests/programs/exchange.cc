// Requests and replies with known times, for streams. Each send and each receipt is marked by a
// system call that ignores its arguments: getppid before a send and getpgrp after a receipt, with
// the exchange's serial number as the first.
//
//   exchange ask PLACE COUNT
//   exchange answer PLACE COUNT DELAY_US    it waits that long before it marks a receipt
//   exchange noise COUNT                    getppid with arguments that do not compress
//
// PLACE is a device, or the number of an open descriptor. It starts at the first byte of input, and
// ends with its input.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string_view>

namespace {

void send(int fd, long serial) {
  ::syscall(SYS_getppid, serial);
  if (::write(fd, "x", 1) != 1) std::exit(1);
}

void receive(int fd, long serial, long delay_us) {
  char byte = 0;
  // A virtio-serial port reads as empty until the host has connected to it.
  for (int tries = 0; ::read(fd, &byte, 1) != 1; ++tries) {
    if (tries == 60'000) std::exit(1);
    ::usleep(1000);
  }
  const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(delay_us);
  while (delay_us > 0 && std::chrono::steady_clock::now() < until) continue;
  ::syscall(SYS_getpgrp, serial);
}

void say(const char* word) {
  std::puts(word);
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (argc != (mode == "noise" ? 3 : mode == "ask" ? 4 : 5)) return 2;
  say("ready");
  std::getchar();
  if (mode == "noise") {
    std::mt19937_64 random;
    for (long i = 0, count = std::atol(argv[2]); i < count; ++i) {
      ::syscall(SYS_getppid, i, random(), random(), random(), random(), random());
    }
  } else {
    const int fd = argv[2][0] == '/' ? ::open(argv[2], O_RDWR) : std::atoi(argv[2]);
    for (long i = 0, count = std::atol(argv[3]); i < count; ++i) {
      if (mode == "ask") send(fd, i);
      receive(fd, i, mode == "ask" ? 0 : std::atol(argv[4]));
      if (mode != "ask") send(fd, i);
    }
  }
  say("done");
  while (std::getchar() != EOF) continue;
}
