// deep MILLISECONDS: after a byte of input, spins for that long, 25 frames down.

#include <unistd.h>

#include <chrono>
#include <cstdlib>

namespace {

template <int Depth>
[[gnu::noinline]] unsigned descend(unsigned seed) {
  volatile unsigned locals[12] = {seed};
  if constexpr (Depth > 0) {
    return descend<Depth - 1>(locals[0] + 1) + locals[1];
  } else {
    for (unsigned i = 0; i < 100'000; ++i) locals[i % 12] = locals[0] * 31 + i;
    return locals[0];
  }
}

bool pause_for_input() {
  char byte = 0;
  return ::write(STDOUT_FILENO, "ready\n", 6) == 6 && ::read(STDIN_FILENO, &byte, 1) == 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || !pause_for_input()) return 2;
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(std::atol(argv[1]));
  // With main and the three frames that call it.
  while (std::chrono::steady_clock::now() < end) descend<20>(1);
  return pause_for_input() ? 0 : 2;
}
