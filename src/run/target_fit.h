#pragma once

#include "event/plan.h"
#include "kernel/targets.h"

namespace ringside {

// Gives each spec the scope that makes it right for the targets, or says why it cannot be.
Result<> fit_to_targets(std::vector<EventSpec>& specs, const Targets& targets, Messages& messages);

}  // namespace ringside
