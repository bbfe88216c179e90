#pragma once

#include <string>

#include "base/fd.h"

// For paths that others control. The file is inspected through O_PATH before it is opened, since
// opening a FIFO can block and opening a device can act. The result is invalid on any failure.
namespace ringside {

Fd open_regular_file(const std::string& path);
Fd reopen_if_regular(const Fd& path_only);

// Absolute and without links, or unchanged if it leads nowhere.
std::string canonical_path(const std::string& path);

}  // namespace ringside
