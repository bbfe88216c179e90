// Fires USDT probes with known arguments.
// own.
#define _SDT_HAS_SEMAPHORES 1
#define SDT_USE_VARIADIC 1
#include <stdint.h>
#include <stdio.h>
#include <sys/sdt.h>

#define PASTE(a, b) a##_##b##_semaphore
#define SEMAPHORE_OF(provider, name) PASTE(provider, name)
#define SEMAPHORE(name) SEMAPHORE_OF(PROVIDER, name)
#define DEFINE(name) \
  __attribute__((section(".probes"), visibility("hidden"))) volatile unsigned short SEMAPHORE(name)
#define FIRE_AS(provider, ...) STAP_PROBEV(provider, __VA_ARGS__)
#define FIRE(...) FIRE_AS(PROVIDER, __VA_ARGS__)
#define KEEP __attribute__((noipa))

DEFINE(none);
DEFINE(sizes);
DEFINE(constants);
DEFINE(memory);
DEFINE(text);
DEFINE(site);
DEFINE(widths);
DEFINE(guarded);
DEFINE(indexed);

struct pair {
  int first;
  int second;
};
static volatile int counter = -77;
static volatile struct pair global_pair = {5, 6};

KEEP static void sizes(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint32_t f) {
  FIRE(sizes, a, b, c, d, e, f);
}

KEEP static void memory(struct pair* pair) {
  FIRE(memory, pair->second, counter, global_pair.second);
}

KEEP static void text(const char* words, struct pair* pair, int number) {
  FIRE(text, words, pair, number);
}

KEEP static void sites(int value) {
  FIRE(site, 1, value);
  FIRE(site, 2, -3);
  FIRE(site, 3, counter);
}

KEEP static void widths(uint8_t narrow, uint32_t wide) {
  FIRE(widths, narrow);
  FIRE(widths, wide);
}

KEEP static void indexed(int* array, long index) { FIRE(indexed, array[index], index); }

void fire_all(void) {
  struct pair pair = {41, -42};
  FIRE(none);
  sizes(-1, 255, -300, 65535, -70000, 4000000000U);
  FIRE(constants, 5, -5, 4000000000U);
  memory(&pair);
  text("say \"hi\"\033[2J", &pair, -9);
  sites(100);
  widths(200, 4000000000U);
  indexed(&pair.first, 1);
  if (SEMAPHORE(guarded) != 0) FIRE(guarded, 7);
  printf("semaphore %d\n", SEMAPHORE(guarded));
}
