#pragma once

#include <string>

#include "base/fd.h"

namespace ringside {

// For paths that others control. The file is inspected through O_PATH before it is opened, since
// opening a FIFO can block, and opening a device or a file of /proc or /sys can act. The result is
// invalid on any failure.
Fd open_regular_file(const std::string& path);
// The same in two steps, for a caller with checks of its own.
Fd locate_file(const std::string& path);
Fd reopen_if_regular(const Fd& path_only);

// Absolute and without links, or unchanged if it leads nowhere.
std::string canonical_path(const std::string& path);

}  // namespace ringside
