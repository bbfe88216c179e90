#include "report/profile_diff.h"

#include <algorithm>
#include <optional>
#include <tuple>

namespace ringside {
namespace {

// The function that every stack starts with, if it has no weight of its own: a program's name.
std::optional<uint32_t> sole_root(const CallTree& tree, const CallTree::Weights& self) {
  const auto& nodes = tree.nodes();
  if (nodes.size() < 2 || self[1] > 0) return std::nullopt;
  for (size_t node = 2; node < nodes.size(); ++node) {
    if (nodes[node].depth == 1 || nodes[node].function == nodes[1].function) return std::nullopt;
  }
  return nodes[1].function;
}

bool mentions_function(const CallTree& tree, std::string_view name) {
  return std::any_of(tree.functions().begin(), tree.functions().end(),
                     [&](const CallTree::Function& function) { return function.name == name; });
}

}  // namespace

ProfileDiff::ProfileDiff(ImportedProfile before, ImportedProfile after, StackProfile::Unit unit,
                         Measure measure, std::vector<std::string> notes)
    : before_{std::move(before)},
      after_{std::move(after)},
      unit_(unit),
      measure_(measure),
      notes_(std::move(notes)) {
  before_.self = tree_.add(before_.source.profile);
  match_renamed_program();
  after_.self = tree_.add(after_.source.profile);
  for (Side* side : {&before_, &after_}) {
    const StackProfile& profile = side->source.profile;
    side->self.resize(tree_.nodes().size());
    side->total = static_cast<double>(profile.total()) / side->source.scale;
    if (profile.overflowed() > 0) {
      notes_.push_back(fmt::format("{} has more stacks than fit: {} are counted under {}.",
                                   profile.name(), profile.overflowed(),
                                   StackProfile::kOverflowName));
    }
  }
}

// Otherwise app-old and app-new would have no call path in common.
void ProfileDiff::match_renamed_program() {
  const auto old_root = sole_root(tree_, before_.self);
  if (!old_root) return;
  CallTree other(CallTree::Match::kName, CallTree::Roots::kProcesses);
  const auto new_root = sole_root(other, other.add(after_.source.profile));
  if (!new_root) return;
  const std::string_view old_name = tree_.functions()[*old_root].name;
  const CallTree::Function& renamed = other.functions()[*new_root];
  if (mentions_function(other, old_name) || mentions_function(tree_, renamed.name)) return;
  tree_.alias(renamed, *old_root);
  notes_.push_back(fmt::format("Stacks start at '{}' before and at '{}' after: shown as one.",
                               old_name, renamed.name));
}

ProfileDiff::Change ProfileDiff::change_of(uint64_t before, uint64_t after) const {
  const auto share = [](uint64_t weight, const Side& side) {
    const uint64_t total = side.source.profile.total();
    return total == 0 ? 0 : static_cast<double>(weight) / static_cast<double>(total);
  };
  return {.before = static_cast<double>(before) / before_.source.scale,
          .after = static_cast<double>(after) / after_.source.scale,
          .before_share = share(before, before_),
          .after_share = share(after, after_)};
}

std::vector<ProfileDiff::Row> ProfileDiff::rows() const {
  const auto old_weights = tree_.function_weights(before_.self);
  const auto new_weights = tree_.function_weights(after_.self);
  std::vector<Row> rows;
  for (uint32_t function = 0; function < tree_.functions().size(); ++function) {
    rows.push_back({function, change_of(old_weights[function].self, new_weights[function].self),
                    change_of(old_weights[function].total, new_weights[function].total)});
  }
  const auto rank = [&](const Row& row) {
    return std::tuple(-row.self.by(measure_), -row.total.by(measure_),
                      tree_.functions()[row.function].name);
  };
  std::sort(rows.begin(), rows.end(),
            [&](const Row& a, const Row& b) { return rank(a) < rank(b); });
  return rows;
}

}  // namespace ringside
