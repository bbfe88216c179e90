#pragma once

#include <optional>
#include <string>

#include "elf/usdt_notes.h"
#include "event/selector.h"
#include "kernel/allocators.h"
#include "kernel/janitor.h"
#include "kernel/targets.h"

namespace ringside {

// Temporary kprobes and uprobes, defined through tracefs. The probe PMUs would clean up by
// themselves, but they fetch no arguments, make one probe for each descriptor, and cannot be
// inherited: the kernel would read the probe's path from the forking target's memory. So a janitor
// removes these, and each run sweeps up after any whose janitor was killed too.
class Probes {
 public:
  explicit Probes(int tracefs) : tracefs_(tracefs) {}

  struct Created {
    std::string system;
    std::string format;  // with the function or the USDT probe as its name
  };
  Result<Created> create(const ProbeName& name, const Targets& targets, Messages& messages);

 private:
  Result<> define_uprobe(const ProbeName& name, const Targets& targets, const std::string& head,
                         Messages& messages);
  // Returns the first site.
  Result<UsdtSite> define_usdt(const ProbeName& name, const Targets& targets,
                               const std::string& head, Messages& messages);
  Result<> define_allocator_probe(const ProbeName& name, const Targets& targets,
                                  const std::string& head, Messages& messages);
  Result<> define(const ProbeName& name, const std::string& definition) const;

  int tracefs_;
  int created_ = 0;
  std::optional<Allocators> allocators_;
  std::optional<Janitor> janitor_;
};

}  // namespace ringside
