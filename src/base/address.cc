#include "base/address.h"

#include "base/text.h"

namespace ringside {

std::optional<uint64_t> parse_address_number(std::string_view text) {
  const bool is_hex = take_prefix(text, "0x") || take_prefix(text, "0X") || text.size() == 16;
  return parse_integer<uint64_t>(text, is_hex ? 16 : 10);
}

Result<uint64_t> parse_address(std::string_view text,
                               const std::function<Result<uint64_t>(std::string_view)>& look_up) {
  const size_t plus = text.find('+');
  const std::string_view base = text.substr(0, plus);
  const std::optional<uint64_t> offset =
      plus == text.npos ? 0 : parse_address_number(text.substr(plus + 1));
  const std::optional<uint64_t> number = parse_address_number(base);
  if (!offset || base.empty() || (!number && base.find_first_of("0123456789") == 0)) {
    return usage_error("'{}' is not an address", text)
        .with_fix("write 0xHEX, a kernel symbol, or SYMBOL+OFFSET");
  }
  return (number ? *number : TRY(look_up(base))) + *offset;
}

}  // namespace ringside
