#pragma once

#include "run/invocation.h"

namespace ringside {

// Runs the command on this machine, says what went wrong if anything did, and returns the exit
// status.
int run_live(Invocation& invocation, const CommandSet& commands);

}  // namespace ringside
