#pragma once

#include "base/bytes.h"

// The compiled form of each NAME.bpf.c of this folder. cmake/Bpf.cmake defines these.
namespace ringside {

Bytes sample_filter_image();

}  // namespace ringside
