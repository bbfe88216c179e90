#pragma once

#include <cstddef>

namespace ringside::testing {

// Calls of operator new so far. Linking this replaces that operator.
size_t allocation_count();

}  // namespace ringside::testing
