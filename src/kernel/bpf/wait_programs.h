#pragma once

#include "kernel/bpf/bpf_object.h"
#include "kernel/targets.h"

namespace ringside {

// The programs of event/wait_watch.h. They write nothing until perf events are joined to them.
Result<BpfObject> load_wait_programs(const Targets& targets, Messages& messages);

}  // namespace ringside
