#pragma once

#include "cli/commands.h"

namespace ringside {

std::string general_help();
std::string command_help(const Command& command, const OptionSet& options);

// The word `help`: a command line to fill in, and the format of each selected event.
Result<> describe_selected_events(const Command& command, const OptionSet& options,
                                  const TargetOptions& targets, bool json, TextBuffer& out);

}  // namespace ringside
