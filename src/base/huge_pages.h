#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>

namespace ringside {

// For large memory that is read at random and not yet touched. In a virtual machine a miss in the
// TLB costs several times the miss in the cache.
inline void prefer_huge_pages(void* start, size_t size) {
  constexpr uintptr_t kHugePage = uintptr_t{2} << 20;
  const auto address = reinterpret_cast<uintptr_t>(start);
  const uintptr_t first = (address + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t last = (address + size) / kHugePage * kHugePage;
  if (first < last) ::madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
}

}  // namespace ringside
