#pragma once

#include <string>
#include <string_view>

#include "base/text_buffer.h"

// Task names, paths and probe strings are arbitrary bytes. These keep them text.
namespace ringside {

// For terminals and line-based files: control characters (C0, DEL, C1), line separators, direction
// overrides and broken UTF-8 become \n, \t, \r or \xNN. The rest is unchanged.
void append_printable(TextBuffer& out, std::string_view text);
std::string printable(std::string_view text);

// A JSON string with its quotes, always valid UTF-8: a broken byte becomes U+FFFD.
void append_json_string(TextBuffer& out, std::string_view text);
std::string json_string(std::string_view text);

// The text with each byte of broken UTF-8 replaced by U+FFFD.
std::string valid_utf8(std::string_view text);

}  // namespace ringside
