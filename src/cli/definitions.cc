#include "cli/definitions.h"

#include "cli/run_options.h"

namespace ringside {

Result<Definition> Definition::of(std::string_view name) {
  Definition made;
  if (const Command* analysis = find_analysis(name)) {
    made.command_ = analysis;
    made.invocation_ = TRY(parse_invocation(*analysis, {}));
    return made;
  }
  const Utility* utility = find_utility(name);
  if (utility == nullptr) return no_such_command(name);
  made.command_ = &utility->description;
  made.program_ = utility->make();
  made.invocation_ = std::make_unique<Invocation>();
  made.program_->declare(made.invocation_->options);
  made.invocation_->options.flag("-h, --help", "Show this", made.invocation_->wants_help);
  return made;
}

std::vector<const Command*> all_commands() {
  std::vector<const Command*> all(analyses().begin(), analyses().end());
  for (const Utility* utility : utilities()) all.push_back(&utility->description);
  return all;
}

}  // namespace ringside
