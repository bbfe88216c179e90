#pragma once

#include <string>

#include "cli/definitions.h"

// Manual pages, in roff.
namespace ringside {

std::string general_manual();
std::string command_manual(const Definition& definition);

}  // namespace ringside
