// A library with names that are hard to choose among.
namespace shop {
int price(int count) { return count * 3; }
int price(double weight) { return static_cast<int>(weight) * 5; }
int only(const char* text) { return *text; }
}  // namespace shop

extern "C" {
int first_edition() { return 1; }
int second_edition() { return 2; }
__asm__(".symver first_edition, edition@V1");
__asm__(".symver second_edition, edition@@V2");

static int chosen() { return 3; }
static int (*choose())() { return chosen; }
int picked() __attribute__((ifunc("choose")));
}
