#pragma once

#include <string>
#include <vector>

#include "event/allocator_steps.h"
#include "kernel/libraries.h"

namespace ringside {

// The files whose allocators the targets use, or may come to use, and where to probe them.
struct Allocators {
  struct Place {
    int fd = -1;
    uint64_t file_offset = 0;
    std::string fetches;  // in the syntax of tracefs
  };

  std::vector<TargetFile> files;
  // By the function of the probe's name: see event/allocator_steps.h.
  std::vector<Place> calls;
  std::vector<Place> steps;
  std::vector<Place> returns;

  // Refuses targets with which a free could be missed, and those that have no allocator.
  static Result<Allocators> find(const Targets& targets, Messages& messages);

  // Null if no probe has that name.
  const std::vector<Place>* places_of(const ProbeName& name) const;
};

inline constexpr std::string_view kAllocatorPrintFormat =
    R"("step=%u block=0x%lx count=%lu size=%lu", REC->step, REC->block, REC->count, REC->size)";

}  // namespace ringside
