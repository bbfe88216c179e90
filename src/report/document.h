#pragma once

#include <string>
#include <vector>

#include "base/duration.h"
#include "report/accounts.h"
#include "report/stack_profile.h"

namespace ringside {

struct RunInfo {
  std::string command;  // "profile"
  std::string command_line;
  std::string host;
  std::string kernel;
  Nanos wall_start = 0;   // since 1970; 0 if not known
  Nanos clock_start = 0;  // the same moment on the run's clock
  Nanos duration = 0;
};

// Everything that an export can show.
struct Document {
  RunInfo run;
  Accounts accounts;
  // Borrowed. Formats that hold one profile take the first.
  std::vector<const StackProfile*> profiles;
};

}  // namespace ringside
