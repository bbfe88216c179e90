#pragma once

#include <absl/container/flat_hash_map.h>

#include <tuple>

#include "analysis/why/ledger.h"

namespace ringside::why {

// The kernel leaves out a waker's stack if the same task woke the same thread, from the same place,
// within the last millisecond. Such a wakeup is told as that one was.
class RecentWakers {
 public:
  // As the thread's wait ends.
  void complete(Thread& thread) {
    Thread::Waker& waker = thread.waker;
    if (!waker.interrupts) return;
    const Key key{thread.id, thread.leaving.stack, waker.tid, *waker.interrupts};
    if (waker.detail > 0) {
      if (latest_.size() >= kMostKept) latest_.clear();
      latest_[key] = {waker.time, waker.other, waker.thread};
    } else if (const auto found = latest_.find(key);
               found != latest_.end() && waker.time - found->second.time < kLongestKept) {
      waker.other = found->second.other;
      waker.thread = found->second.thread;
    }
  }

 private:
  static constexpr size_t kMostKept = 16'384;
  // Longer than the kernel's millisecond, whose stack may have gone to a wakeup that ended no wait.
  static constexpr Nanos kLongestKept = 100 * kMillisecond;

  using Key = std::tuple<ThreadId, StackId, int, uint64_t>;
  struct Latest {
    Nanos time = 0;
    Other other;
    ThreadId thread = kNoThread;
  };

  absl::flat_hash_map<Key, Latest> latest_;
};

}  // namespace ringside::why
