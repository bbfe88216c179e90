#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace ringside {

// CPU, process or thread numbers, ascending and without repeats.
using IdList = std::vector<int>;

// "0-3,7".
Result<IdList> parse_id_list(std::string_view text);
std::string format_id_list(const IdList& ids);

void sort_unique(IdList& ids);
bool contains(const IdList& ids, int id);
IdList intersect(const IdList& a, const IdList& b);

}  // namespace ringside
