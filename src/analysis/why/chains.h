#pragma once

#include <algorithm>

#include "analysis/why/ledger.h"

// What a thread's waker was doing while the thread waited, and that one's waker, and so on.
namespace ringside::why {

// Calls visit(span) for what is remembered of the thread in [from, to], cut to fit, newest first,
// until that returns false.
template <typename Visit>
void for_each_span_back(const Thread& thread, Nanos from, Nanos to, Visit&& visit) {
  const auto take = [&](Span span) {
    span.from = std::max(span.from, from);
    span.to = std::min(span.to, to);
    return span.from >= span.to || visit(span);
  };
  const bool runs = thread.phase == Thread::Phase::kRunning;
  if (runs && !take({thread.since, kNever, {.reason = Reason::kRunning}})) return;
  size_t index = std::min(thread.history.first_after(to) + 1, thread.history.size());
  while (index > 0 && thread.history[index - 1].to > from && take(thread.history[index - 1]))
    --index;
}

// Calls visit(thread, span) for the ends of the chains behind `wait`. A waker's time counts as its
// own unless a third target ended it. `steps` bounds the work.
template <typename Visit>
void for_each_root(const Ledger& ledger, const Span& wait, int& steps, Visit&& visit) {
  const Thread* waker = ledger.find(wait.waker);
  if (waker == nullptr) return;
  for_each_span_back(*waker, wait.from, wait.to, [&](const Span& span) {
    if (--steps < 0) return false;
    if (ledger.find(span.waker) != nullptr) {
      for_each_root(ledger, span, steps, visit);
    } else {
      visit(*waker, span);
    }
    return true;
  });
}

}  // namespace ringside::why
