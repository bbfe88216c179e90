// touch_pages COUNT: writes once to each of COUNT fresh pages, and prints the first one's address.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

// At byte 8 of each, so that an address rounded to its page would show.
extern "C" [[gnu::noinline]] void touch_each(volatile char* start, size_t count, size_t page) {
  for (size_t i = 0; i < count; ++i) start[i * page + 8] = 1;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto count = static_cast<size_t>(std::atol(argv[1]));
  const auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  void* pages =
      ::mmap(nullptr, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return 1;
  // Or one fault could bring in many pages.
  ::madvise(pages, count * page, MADV_NOHUGEPAGE);
  touch_each(static_cast<char*>(pages), count, page);
  std::printf("%p\n", pages);
}
