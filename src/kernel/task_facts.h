#pragma once

#include <string>

#include "base/result.h"

// Facts about what a task waits for. facts.cc lists their kinds.
namespace ringside {

// For "TID": its state's letter, its line of /proc/TID/syscall, then its kernel stack, a line each.
Result<std::string> thread_wait_fact(const std::string& tid);

// For "TID FD": a line of traits ("accepted", "local"), then the file's path or the socket's peer.
Result<std::string> descriptor_fact(const std::string& subject);

// For "TID ADDRESS": "FD read" or "FD write" from the pollfd there. Empty unless the thread is in a
// system call on that one pollfd, so nothing else of its memory is read.
Result<std::string> polled_fact(const std::string& subject);

// For "TID": empty if no cgroup limits its CPU time. Else the tightest quota and its period in
// nanoseconds, that cgroup, and the folder of each cgroup with a quota, a line each.
Result<std::string> cpu_quota_fact(const std::string& tid);
// For those folders: the most periods that one has seen, and their throttled nanoseconds.
Result<std::string> cpu_throttling_fact(const std::string& folders);

}  // namespace ringside
