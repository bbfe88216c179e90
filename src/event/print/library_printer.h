#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/text_buffer.h"
#include "event/kernel_names.h"
#include "event/schema.h"

struct tep_handle;
struct trace_seq;

namespace ringside::print {

// Prints through libtraceevent, which trusts its input: it is given a checked copy of each record,
// and no format that it would compute wrongly.
class LibraryPrinter {
 public:
  // Null if the library cannot be trusted with this format.
  static std::unique_ptr<LibraryPrinter> create(const Schema& schema, KernelNames& names);

  LibraryPrinter(const Schema& schema, KernelNames& names);
  LibraryPrinter(const LibraryPrinter&) = delete;
  LibraryPrinter& operator=(const LibraryPrinter&) = delete;
  ~LibraryPrinter();

  void print(Bytes payload, TextBuffer& out);

 private:
  static char* resolve(void* self, unsigned long long* address, char** module);

  std::vector<Field> fields_;
  KernelNames& names_;
  tep_handle* library_;
  std::unique_ptr<trace_seq> text_;
  std::vector<std::byte> record_;
  std::string symbol_;
};

}  // namespace ringside::print
