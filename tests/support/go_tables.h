#pragma once

#include <cstdint>
#include <cstring>
#include <string>

namespace ringside {

inline constexpr uint64_t kGoText = 0x401000;

// A table of one function, main.f, of 0x20 bytes, laid out as that version of Go does it.
inline std::string table_of_go(int version) {
  constexpr uint32_t kIndex = 0x80, kFunction = 0xa0, kNames = 0x100, kUnits = 0x120,
                     kFiles = 0x130, kValues = 0x140;
  std::string bytes(0x180, '\0');
  size_t at = 0;
  const auto put = [&](size_t size, std::initializer_list<uint64_t> values) {
    for (const uint64_t value : values) std::memcpy(&bytes[(at += size) - size], &value, size);
  };
  const bool is_first = version == 2;
  const size_t field = version >= 18 ? 4 : 8;
  const uint64_t start = version >= 18 ? 0 : kGoText;
  // The first format counts every offset from the start of the table.
  const auto offset = [&](uint64_t part, uint64_t into) { return is_first ? part + into : into; };

  put(4, {is_first        ? 0xfffffffb
          : version == 16 ? 0xfffffffa
          : version == 18 ? 0xfffffff0
                          : 0xfffffff1,
          0x08010000});
  put(8, {1});
  if (!is_first) {
    put(8, {1});
    if (version >= 18) put(8, {version >= 26 ? 0 : kGoText});
    put(8, {kNames, kUnits, kFiles, kValues, kIndex});
    at = kIndex;
  }
  put(field, {start, is_first ? kFunction : kFunction - kIndex, start + 0x20});
  if (is_first) put(4, {kUnits});
  at = kFunction;
  put(field, {start});
  put(4,
      {offset(kNames, 1), 0, 0, offset(kValues, 1), offset(kValues, 6), offset(kValues, 9), 0, 0});
  if (version >= 20) put(4, {7});
  put(1, {0, version >= 18 ? 1U : 0U});
  at = kUnits + 4;
  put(4, {offset(kFiles, 2)});
  bytes.replace(kNames + 1, 6, "main.f");
  bytes.replace(kFiles + 2, 4, "f.go");
  at = kValues + 1;
  put(1, {2, 4, 48, 0x1c, 0});  // frame sizes: 0 for 4 bytes, then 24
  put(1, {4, 0x20, 0});         // file 1
  put(1, {16, 0x10, 1, 0x10});  // line 7, then 6
  return bytes;
}

}  // namespace ringside
