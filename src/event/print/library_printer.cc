#include "event/print/library_printer.h"

#include <algorithm>
#include <cctype>

extern "C" {
#include <event-parse.h>
}

#include "base/escape.h"
#include "base/text.h"
#include "event/print/c_tokens.h"
#include "event/print/parsed_format.h"
#include "event/print/text_values.h"

namespace ringside::print {
namespace {

// The library finds a record's format by its common_type, which Ringside's own events lack. Every
// format gets a new one, past the longest payload and the zeros that follow it.
constexpr size_t kLongestPayload = 0xffff;
constexpr size_t kZerosAfter = 64;
constexpr uint32_t kTypeOffset = 0x10000 + kZerosAfter;
constexpr uint32_t kTypeId = 1;

// The library reads an unresolved name as 0, computes without signs or C's precedence, and divides
// by zero. So it is left only fields, strings and plain casts, and no field whose sign it may drop.
bool has_plain_arguments(std::string_view format, const Schema& schema) {
  const std::optional<std::vector<Token>> tokens = tokenize(format);
  if (!tokens || tokens->front().kind != Token::Kind::kString) return false;
  for (size_t at = 1; at + 1 < tokens->size(); ++at) {
    const std::string_view before = (*tokens)[at - 1].text;
    const std::string_view text = (*tokens)[at].text;
    const std::string_view after = (*tokens)[at + 1].text;
    const bool is_getter = text == "__get_str" || text == "__get_rel_str";
    const Field* field = before == "->" || before == "(" ? schema.find(text) : nullptr;
    const bool is_field = field != nullptr;
    if (is_field && field->is_signed && field->shape == Field::Shape::kInteger && field->size < 8) {
      const bool is_cast = at >= 3 && (*tokens)[at - 3].text != ",";
      if (is_cast || field->size < 4) return false;
    }
    const bool is_syntax = text == "," || text == "(" || text == ")" || text == "REC" ||
                           text == "->" || (text == "*" && after == ")");
    const bool is_wide_type = text == "void" || text == "unsigned" || text == "long";
    if (!is_getter && !is_field && !is_syntax && !is_wide_type) return false;
  }
  return true;
}

// It parses the declarations too, and they may come from a recording or a peer.
bool has_plain_declaration(const Field& field) {
  const auto is_word = [](std::string_view word) {
    const auto fits = [](uint8_t byte) { return std::isalnum(byte) != 0 || byte == '_'; };
    return !word.empty() && std::isdigit(static_cast<uint8_t>(word[0])) == 0 &&
           std::all_of(word.begin(), word.end(), fits);
  };
  std::string_view type = field.type;
  if (field.place != Field::Place::kInline && type.ends_with("[]")) type.remove_suffix(2);
  while (type.ends_with('*') || type.ends_with(' ')) type.remove_suffix(1);
  const std::vector<std::string_view> words = split_words(type);
  return is_word(field.name) && !words.empty() && std::all_of(words.begin(), words.end(), is_word);
}

// The library leaks on a syntax error, pads to any width, trusts widths from the record, and
// garbles %c.
bool is_well_formed(const Schema& schema) {
  if (!std::all_of(schema.fields.begin(), schema.fields.end(), has_plain_declaration)) return false;
  const std::optional<ParsedFormat> format = ParsedFormat::parse(schema);
  return format && std::all_of(format->pieces.begin(), format->pieces.end(), [](const auto& piece) {
           const Conversion& conversion = piece.conversion;
           const int widest = std::max(conversion.layout.width, conversion.layout.precision);
           return piece.argument.node.is_known() && widest < kWidestConversion &&
                  conversion.letter != 'c' && !conversion.takes_width &&
                  !conversion.takes_precision;
         });
}

std::string description_for_library(const Schema& schema) {
  std::vector<FieldDeclaration> own;
  for (const Field& field : schema.fields) {
    if (field.name == "common_type") continue;
    std::string declaration = field.type + " " + field.name;
    if (field.shape != Field::Shape::kInteger && field.place == Field::Place::kInline) {
      declaration += fmt::format("[{}]", field.size / field.element_size);
    }
    own.push_back({std::move(declaration), field.offset, field.size, field.is_signed});
  }
  return describe_format("event", kTypeId, {{"unsigned int common_type", kTypeOffset, 4}}, own,
                         print_format_of(schema));
}

}  // namespace

std::unique_ptr<LibraryPrinter> LibraryPrinter::create(const Schema& schema, KernelNames& names) {
  constexpr size_t kLongestLibraryFormat = 4096;  // bounds the library's recursion
  const std::string_view format = print_format_of(schema);
  if (format.size() > kLongestLibraryFormat || !has_plain_arguments(format, schema) ||
      !is_well_formed(schema)) {
    return nullptr;
  }
  auto printer = std::make_unique<LibraryPrinter>(schema, names);
  const std::string description = description_for_library(schema);
  tep_event* event = nullptr;
  if (printer->library_ == nullptr ||
      tep_parse_format(printer->library_, &event, description.data(), description.size(),
                       "ringside") != 0 ||
      (event->flags & TEP_EVENT_FL_FAILED) != 0) {
    return nullptr;
  }
  tep_set_function_resolver(printer->library_, resolve, printer.get());
  return printer;
}

LibraryPrinter::LibraryPrinter(const Schema& schema, KernelNames& names)
    : fields_(schema.fields),
      names_(names),
      library_(tep_alloc()),
      text_(std::make_unique<trace_seq>()),
      record_(kTypeOffset + sizeof kTypeId) {
  tep_set_loglevel(TEP_LOG_NONE);
  tep_set_long_size(library_, 8);
  trace_seq_init(text_.get());
  store(&record_[kTypeOffset], kTypeId);
}

LibraryPrinter::~LibraryPrinter() {
  trace_seq_destroy(text_.get());
  tep_free(library_);
}

char* LibraryPrinter::resolve(void* self, unsigned long long* address, char** module) {
  auto& printer = *static_cast<LibraryPrinter*>(self);
  const auto symbol = printer.names_.symbol_at(*address);
  if (!symbol) return nullptr;
  *address -= symbol->offset;
  *module = nullptr;
  printer.symbol_ = symbol->name;
  return printer.symbol_.data();
}

void LibraryPrinter::print(Bytes payload, TextBuffer& out) {
  payload = payload.first(std::min(payload.size(), kLongestPayload));
  if (!std::all_of(fields_.begin(), fields_.end(),
                   [&](const Field& field) { return field.fits(payload); })) {
    return append_fields(out, fields_, payload);
  }
  std::fill_n(std::copy(payload.begin(), payload.end(), record_.begin()), kZerosAfter, std::byte{});
  for (const Field& field : fields_) {
    if (field.place != Field::Place::kInline && field.bytes(payload).empty()) {
      store(&record_[field.offset], uint32_t{0});
    }
  }
  tep_record record{};
  record.data = record_.data();
  record.size = static_cast<int>(payload.size());
  trace_seq_reset(text_.get());
  tep_print_event(library_, text_.get(), &record, "%s", TEP_PRINT_INFO);

  std::string_view text(text_->buffer, text_->len);
  if (text.ends_with('\n')) text.remove_suffix(1);
  append_printable(out, text);
}

}  // namespace ringside::print
