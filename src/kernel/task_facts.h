#pragma once

#include <string>

#include "base/result.h"

// Facts about what a task waits for. facts.cc lists their kinds.
namespace ringside {

// For "TID": its state's letter, its line of /proc/TID/syscall, then its kernel stack, a line each.
Result<std::string> thread_wait_fact(const std::string& tid);

// For "TID ADDRESS": "FD read" or "FD write" from the pollfd there. Empty unless the thread is in a
// system call on that one pollfd, so nothing else of its memory is read.
Result<std::string> polled_fact(const std::string& subject);

}  // namespace ringside
