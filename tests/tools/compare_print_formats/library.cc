#include "tools/compare_print_formats/library.h"

#include <bit>
#include <csetjmp>
#include <csignal>

extern "C" {
#include <event-parse.h>
}

#include "base/escape.h"

namespace ringside::compare {
namespace {

char* resolve_symbol(void* /*context*/, unsigned long long* address, char** module) {
  const auto symbol = MadeUpNames().symbol_at(*address);
  if (!symbol) return nullptr;
  *address -= symbol->offset;
  *module = nullptr;
  return const_cast<char*>(symbol->name.data());  // a literal, which the library only reads
}

sigjmp_buf after_division_by_zero;

bool print_or_trap(tep_handle* handle, trace_seq* output, tep_record* input) {
  if (sigsetjmp(after_division_by_zero, 1) != 0) return false;
  tep_print_event(handle, output, input, "%s", TEP_PRINT_INFO);
  return true;
}

std::string summary(std::string_view name, int64_t offset, int64_t size, bool is_signed,
                    Field::Place place, bool is_array, uint32_t element_size) {
  return fmt::format("{} at {} size {} signed {} place {} array {} element {}", name, offset, size,
                     is_signed, static_cast<int>(place), is_array, element_size);
}

}  // namespace

Library::Library(const Schema& schema) : handle_(tep_alloc()) {
  std::signal(SIGFPE, [](int) { siglongjmp(after_division_by_zero, 1); });
  tep_set_loglevel(TEP_LOG_NONE);
  tep_set_long_size(handle_, 8);
  tep_set_function_resolver(handle_, resolve_symbol, nullptr);
  tep_register_print_string(handle_, MadeUpNames::kString, MadeUpNames::kStringAddress);
  tep_parse_format(handle_, &event_, schema.format.data(), schema.format.size(),
                   schema.system.c_str());
}

Library::~Library() { tep_free(handle_); }

std::optional<std::string> Library::print(const std::string& record) {
  if (event_ == nullptr || (event_->flags & TEP_EVENT_FL_FAILED) != 0) return std::nullopt;
  std::string padded = record + std::string(1024, '\0');
  tep_record input{};
  input.data = padded.data();
  input.size = static_cast<int>(record.size());
  trace_seq output;
  trace_seq_init(&output);
  const bool finished = print_or_trap(handle_, &output, &input);
  std::string_view text(output.buffer, output.len);
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::string escaped = printable(text);
  trace_seq_destroy(&output);
  return finished ? escaped : kDividedByZero;
}

std::vector<std::string> Library::field_differences(const Schema& schema) const {
  if (event_ == nullptr) return {"the library cannot read the fields"};
  std::vector<const tep_format_field*> theirs;
  for (const tep_format_field* field : {event_->format.common_fields, event_->format.fields}) {
    for (; field != nullptr; field = field->next) theirs.push_back(field);
  }
  if (theirs.size() != schema.fields.size() || static_cast<uint32_t>(event_->id) != schema.id ||
      event_->name != schema.name) {
    return {"the name, the id or the number of fields differs"};
  }
  std::vector<std::string> differences;
  for (size_t index = 0; index < theirs.size(); ++index) {
    const Field& field = schema.fields[index];
    const tep_format_field& other = *theirs[index];
    const auto has = [&](unsigned long flag) { return (other.flags & flag) != 0; };
    const Field::Place place = has(TEP_FIELD_IS_RELATIVE)  ? Field::Place::kRelative
                               : has(TEP_FIELD_IS_DYNAMIC) ? Field::Place::kDynamic
                                                           : Field::Place::kInline;
    // The library has no word for a structure, such as a cpumask_t, which Ringside takes for an
    // array of bytes, and no element size for an array of a type that it does not know.
    const bool is_integer = place == Field::Place::kInline && other.size <= 8 &&
                            std::has_single_bit(static_cast<unsigned>(other.size));
    const bool is_structure = !has(TEP_FIELD_IS_ARRAY) && !is_integer;
    const uint32_t element_size = is_structure            ? 1
                                  : other.elementsize > 0 ? other.elementsize
                                                          : field.element_size;
    const std::string ours =
        summary(field.name, field.offset, field.size, field.is_signed, field.place,
                field.shape != Field::Shape::kInteger, field.element_size);
    const std::string library =
        summary(other.name, other.offset, other.size, has(TEP_FIELD_IS_SIGNED), place,
                has(TEP_FIELD_IS_ARRAY) || is_structure, element_size);
    if (ours != library) differences.push_back(fmt::format("{}; library: {}", ours, library));
  }
  return differences;
}

}  // namespace ringside::compare
