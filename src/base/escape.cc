#include "base/escape.h"

#include <cstdint>

namespace ringside {
namespace {

constexpr std::string_view kReplacement = "\xef\xbf\xbd";

struct Character {
  uint32_t code = 0;
  size_t size = 0;  // 0: the first byte starts no valid sequence
};

Character decode_utf8(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return {};
  uint32_t code = lead & (0x7fU >> size);
  for (size_t i = 1; i < size; ++i) {
    if ((text[i] & 0xc0) != 0x80) return {};
    code = code << 6 | (static_cast<unsigned char>(text[i]) & 0x3fU);
  }
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLeast[size] || code > 0x10ffff || surrogate) return {};
  return {code, size};
}

bool is_control(uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

char* put_named_control(char* out, uint32_t code) {
  if (code == '\n') return put_text(out, "\\n");
  if (code == '\t') return put_text(out, "\\t");
  if (code == '\r') return put_text(out, "\\r");
  return nullptr;
}

bool is_plain_ascii(char byte) { return byte >= 0x20 && byte < 0x7f; }

}  // namespace

void append_printable(TextBuffer& out, std::string_view text) {
  char* at = out.reserve(text.size() * 4 + kDigitsRoom);
  while (!text.empty()) {
    size_t used = 1;
    if (is_plain_ascii(text[0])) {
      *at++ = text[0];
    } else if (const Character next = decode_utf8(text); next.size > 0 && !is_control(next.code)) {
      used = next.size;
      at = put_text(at, text.substr(0, used));
    } else if (char* end = put_named_control(at, next.code)) {
      at = end;
    } else {
      at = put_hex(put_text(at, "\\x"), static_cast<unsigned char>(text[0]), 2);
    }
    text.remove_prefix(used);
  }
  out.commit(at);
}

void append_json_string(TextBuffer& out, std::string_view text) {
  char* at = out.reserve(text.size() * 6 + kDigitsRoom);
  *at++ = '"';
  while (!text.empty()) {
    size_t used = 1;
    if (is_plain_ascii(text[0])) {
      if (text[0] == '"' || text[0] == '\\') *at++ = '\\';
      *at++ = text[0];
    } else if (const Character next = decode_utf8(text); next.size == 0) {
      at = put_text(at, kReplacement);
    } else {
      used = next.size;
      if (!is_control(next.code)) {
        at = put_text(at, text.substr(0, used));
      } else if (char* end = put_named_control(at, next.code)) {
        at = end;
      } else {
        at = put_hex(put_text(at, "\\u"), next.code, 4);
      }
    }
    text.remove_prefix(used);
  }
  *at++ = '"';
  out.commit(at);
}

std::string printable(std::string_view text) {
  TextBuffer out;
  append_printable(out, text);
  return std::string(out.view());
}

std::string json_string(std::string_view text) {
  TextBuffer out;
  append_json_string(out, text);
  return std::string(out.view());
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const size_t size = decode_utf8(text).size;
    valid += size > 0 ? text.substr(0, size) : kReplacement;
    text.remove_prefix(size > 0 ? size : 1);
  }
  return valid;
}

}  // namespace ringside
