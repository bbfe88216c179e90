// Allocates in known ways. Each argument names a step. Functions named leak_* lose their blocks,
// and those named tidy_* lose none.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string_view>
#include <thread>

// A frame of its own, under a plain name.
#define STEP extern "C" [[gnu::noinline]] void

// NOLINTBEGIN(clang-analyzer-*): leaking is the purpose.
namespace {

constexpr std::align_val_t kAligned{256};
volatile size_t too_much = SIZE_MAX / 4;
void* volatile nothing = nullptr;

// Keeps the compiler from removing the call that made `block`.
void* used(void* block) {
  asm volatile("" : "+r"(block) : : "memory");
  return block;
}

// The result goes to the heap, where no copy of the stack would show it.
void* aligned_block(size_t alignment, size_t size) {
  auto** slot = static_cast<void**>(used(std::malloc(sizeof(void*))));
  void* block = ::posix_memalign(slot, alignment, size) == 0 ? *slot : nullptr;
  std::free(static_cast<void*>(slot));
  return used(block);
}

}  // namespace

STEP leak_pages() {
  for (int i = 0; i < 500; ++i) used(std::malloc(4096));
}

// Each size is another power of two times 256, so that their sum tells which were seen.
STEP leak_forms() {
  size_t size = 128;
  const auto next = [&] { return size *= 2; };
  used(std::calloc(next() / 16, 16));
  used(std::realloc(nothing, next()));
  used(std::realloc(used(std::malloc(8)), next()));
  used(::reallocarray(used(std::malloc(8)), next() / 4, 4));
  aligned_block(8, next());
  aligned_block(256, next());
  used(std::aligned_alloc(256, next()));
  used(::memalign(256, next()));
  used(::valloc(next()));
  used(operator new(next()));
  used(operator new[](next()));
  used(operator new(next(), std::nothrow));
  used(operator new[](next(), std::nothrow));
  used(operator new(next(), kAligned));
  used(operator new[](next(), kAligned));
  used(operator new(next(), kAligned, std::nothrow));
  used(operator new[](next(), kAligned, std::nothrow));
  used(::pvalloc(next()));
}

STEP leak_objects() {
  for (int i = 0; i < 300; ++i) used(operator new(48));
}

STEP leak_after_failed_resizes() {
  void* block = used(std::malloc(777));
  if (used(std::realloc(used(block), too_much)) != nullptr) std::abort();
  if (used(::reallocarray(used(block), too_much, 8)) != nullptr) std::abort();
}

STEP tidy_forms() {
  for (const size_t size : {size_t{256}, size_t{4096}, size_t{1} << 20}) {
    std::free(used(std::malloc(size)));
    std::free(used(std::calloc(size, 2)));
    std::free(used(std::realloc(used(std::malloc(size)), size * 8)));
    std::free(used(std::realloc(used(std::malloc(size)), size - 8)));
    std::free(used(std::realloc(used(std::malloc(size)), 0)));
    std::free(aligned_block(256, size));
    operator delete(used(operator new(size)));
    operator delete[](used(operator new[](size)));
    operator delete(used(operator new(size)), size);
    operator delete[](used(operator new[](size)), size);
    operator delete(used(operator new(size, std::nothrow)), std::nothrow);
    operator delete[](used(operator new[](size, std::nothrow)), std::nothrow);
    operator delete(used(operator new(size, kAligned)), kAligned);
    operator delete[](used(operator new[](size, kAligned)), kAligned);
    operator delete(used(operator new(size, kAligned)), size, kAligned);
    operator delete[](used(operator new[](size, kAligned)), size, kAligned);
    operator delete(used(operator new(size, kAligned, std::nothrow)), kAligned, std::nothrow);
    operator delete[](used(operator new[](size, kAligned, std::nothrow)), kAligned, std::nothrow);
  }
}

STEP tidy_failures() {
  if (used(std::malloc(too_much)) != nullptr || aligned_block(256, too_much) != nullptr ||
      used(operator new(too_much, std::nothrow)) != nullptr) {
    std::abort();
  }
  for (int form = 0; form < 3; ++form) {
    try {
      used(form == 0   ? operator new(too_much)
           : form == 1 ? operator new[](too_much)
                       :
                       operator new(too_much, kAligned));
      std::abort();
    } catch (const std::bad_alloc&) {
      std::free(used(std::malloc(64)));
    }
  }
}

// Blocks pass between threads, so that what one resizes away another is given.
STEP tidy_exchange(std::atomic<void*>& shared) {
  for (size_t i = 0; i < 500; ++i) {
    std::free(shared.exchange(std::realloc(shared.exchange(nullptr), 2000 + i % 7 * 3000)));
  }
}

STEP tidy_threads() {
  std::atomic<void*> shared = nullptr;
  {
    std::array<std::jthread, 3> threads;
    for (std::jthread& thread : threads) thread = std::jthread(tidy_exchange, std::ref(shared));
  }
  std::free(shared.load());
}

STEP tidy_by_exec() {
  used(std::malloc(5555));
  ::execl("/bin/true", "true", nullptr);
  std::abort();
}

// A child frees its copy of the block, and another runs a new program.
STEP leak_despite_children() {
  void* block = used(std::malloc(3333));
  if (::fork() == 0) {
    std::free(block);
    ::_exit(0);
  }
  if (::fork() == 0) tidy_by_exec();
  while (::wait(nullptr) > 0) continue;
}
// NOLINTEND(clang-analyzer-*)

STEP pause_for_input() {
  char byte = 0;
  if (::write(STDOUT_FILENO, "ready\n", 6) != 6 || ::read(STDIN_FILENO, &byte, 1) != 1) ::_exit(1);
}

int main(int count, char** words) {
  constexpr std::pair<std::string_view, void (*)()> kSteps[] = {
      {"pages", leak_pages},           {"forms", leak_forms},
      {"objects", leak_objects},       {"resizes", leak_after_failed_resizes},
      {"fork", leak_despite_children}, {"tidy", tidy_forms},
      {"failures", tidy_failures},     {"threads", tidy_threads},
      {"pause", pause_for_input}};
  for (int index = 1; index < count; ++index) {
    void (*step)() = nullptr;
    for (const auto& [name, function] : kSteps) step = name == words[index] ? function : step;
    if (step == nullptr) return 2;
    step();
  }
}
