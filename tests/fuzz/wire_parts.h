#pragma once

#include <string>
#include <string_view>

// Recordings and streams in a form that mutations do not break: with no checksums, no compression
// and no lengths. The first byte of a part says what it is.
//
//   F  the format of the next event, in place of that in the description
//   B  the head of a batch, whose six sections are the next parts
//   R  bytes as they are
//   other: the type of a block, whose body follows
namespace ringside::fuzz {

std::string to_parts(std::string_view wire);
std::string from_parts(std::string_view parts, bool compress);

}  // namespace ringside::fuzz
