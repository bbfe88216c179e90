#pragma once

#include <map>

#include "event/plan.h"
#include "kernel/bpf/bpf_object.h"

namespace ringside {

// The programs behind EventSpec::sample_filter. Each is attached to perf events of our own.
class SampleFilters {
 public:
  // Before the event is enabled. Does nothing for a spec with no filter.
  Result<> apply(const EventSpec& spec, int perf_fd, Messages& messages);

 private:
  std::map<const EventSpec*, BpfObject> loaded_;
};

}  // namespace ringside
