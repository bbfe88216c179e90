// split MILLISECONDS [sort]: spends that much CPU time, 50, 30 and 20 percent of it under half(),
// third() and fifth(); or all of it sorting, with a slow comparator.

#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline, noclone))

static volatile unsigned sink;

// A leaf with no frame of its own.
KEEP static unsigned burn(unsigned steps) {
  unsigned value = sink;
  while (steps-- > 0) value = value * 1664525 + (value >> 13);
  return value;
}

KEEP void half(unsigned unit) { sink = burn(5 * unit); }
KEEP void third(unsigned unit) { sink = burn(3 * unit); }
KEEP void fifth(unsigned unit) { sink = burn(2 * unit); }

KEEP static int compare(const void* a, const void* b) {
  sink = burn(500);
  return *(const int*)a - *(const int*)b;
}

int main(int argc, char** argv) {
  const clock_t end = atol(argv[1]) * (CLOCKS_PER_SEC / 1000);
  int numbers[256];
  while (clock() < end) {
    // Rounds of varying length cannot fall in step with the sampling.
    const unsigned unit = 100000 + (unsigned)rand() % 100000;
    if (argc > 2) {
      for (int i = 0; i < 256; ++i) numbers[i] = rand() % 1000;
      qsort(numbers, 256, sizeof numbers[0], compare);
    } else {
      half(unit);
      third(unit);
      fifth(unit);
    }
  }
  return 0;
}
