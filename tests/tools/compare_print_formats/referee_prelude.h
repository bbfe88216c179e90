// C, not C++: as much of the kernel as the arguments of print formats need in order to compile.
// The program that compare_print_formats writes calls check() for each disputed value.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32, __kernel_rwf_t;
typedef int64_t s64;
typedef uint8_t u8, __u8;
typedef uint16_t u16, __u16;
typedef uint32_t u32, __u32, gfp_t, blk_opf_t, fmode_t;
typedef uint64_t u64, __u64;

struct name {
  unsigned long value;
  const char* text;
};

static const char* symbol_name(char* out, unsigned long value, const struct name* names) {
  for (; names->text != NULL; ++names) {
    if (names->value == value) return names->text;
  }
  sprintf(out, "0x%lx", value);
  return out;
}

static const char* flag_names(char* out, unsigned long flags, const char* separator,
                              const struct name* names) {
  char* end = out;
  for (; names->text != NULL && flags != 0; ++names) {
    if ((flags & names->value) != names->value) continue;
    flags &= ~names->value;
    end += sprintf(end, "%s%s", end > out ? separator : "", names->text);
  }
  if (flags != 0) sprintf(end, "%s0x%lx", end > out ? separator : "", flags);
  return out;
}

static char named[8192];
#define __print_symbolic(value, ...) symbol_name(named, value, (struct name[]){__VA_ARGS__, {0}})
#define __print_flags(flags, separator, ...) \
  flag_names(memset(named, 0, 1), flags, separator, (struct name[]){__VA_ARGS__, {0}})
#define __print_symbolic_u64 __print_symbolic
#define __print_flags_u64 __print_flags
#define __get_str(field) ((const char*)REC->field)
#define __get_dynamic_array(field) ((const void*)REC->field)

static int checked;
static int wrong;

static void check(const char* event, const char* ringside, const char* directive, ...) {
  char text[sizeof named];
  va_list value;
  va_start(value, directive);
  vsnprintf(text, sizeof text, directive, value);
  va_end(value);
  ++checked;
  if (strcmp(text, ringside) == 0) return;
  ++wrong;
  printf("%s: ringside [%s] C [%s]\n", event, ringside, text);
}

static int verdict(void) {
  printf("checked: %d\nwrong: %d\n", checked, wrong);
  return wrong > 0;
}
