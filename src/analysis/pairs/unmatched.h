#pragma once

#include "event/totals.h"
#include "report/accounts.h"

namespace ringside {

// The events that are in no pair. Each start is in a pair or in exactly one of these counts.
struct Unmatched {
  uint64_t starts = 0;   // replaced by another, or left by a thread that is gone
  uint64_t ends = 0;     // with no start
  uint64_t voided = 0;   // open at a loss, or within one
  uint64_t dropped = 0;  // too many were open

  void add_to(Accounts& accounts, uint64_t still_open) const {
    accounts.add("unmatched_starts", "starts unmatched", starts);
    accounts.add("unmatched_ends", "ends unmatched", ends);
    accounts.add("voided", "starts voided by losses", voided);
    accounts.add("keys_dropped", "starts beyond the limit of open keys", dropped);
    accounts.add("still_open", "still open", still_open);
  }

  // Of pairs that were made in the kernel.
  static void add_tally(const KernelTally& tally, Accounts& accounts) {
    Unmatched{tally.unmatched_starts, tally.unmatched_ends, 0, tally.threads_dropped}.add_to(
        accounts, tally.still_open);
  }
};

}  // namespace ringside
