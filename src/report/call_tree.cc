#include "report/call_tree.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>
#include <tuple>

namespace ringside {

struct CallTree::Index {
  using Key = std::tuple<std::string_view, std::string_view, StackProfile::Kind>;

  static Key key_of(const Function& function, Match match) {
    if (match == Match::kName) return {function.name, {}, {}};
    return {function.name, function.object, function.kind};
  }

  absl::flat_hash_map<Key, uint32_t> functions;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> nodes;
};

CallTree::CallTree(Match match, Roots roots)
    : match_(match), roots_(roots), nodes_(1), index_(std::make_unique<Index>()) {}
CallTree::CallTree(CallTree&&) noexcept = default;
CallTree::~CallTree() = default;

uint32_t CallTree::intern(const Function& function) {
  const auto [entry, is_new] = index_->functions.try_emplace(
      Index::key_of(function, match_), static_cast<uint32_t>(functions_.size()));
  if (is_new) functions_.push_back(function);
  // A name that is a process's and a function's too is not a mere label.
  Function& known = functions_[entry->second];
  if (known.kind == StackProfile::Kind::kProcess) known = function;
  return entry->second;
}

void CallTree::alias(const Function& other, uint32_t function) {
  index_->functions[Index::key_of(other, match_)] = function;
}

uint32_t CallTree::child_of(uint32_t parent, uint32_t function) {
  const auto [entry, is_new] =
      index_->nodes.try_emplace({parent, function}, static_cast<uint32_t>(nodes_.size()));
  if (is_new) nodes_.push_back({parent, function, nodes_[parent].depth + 1});
  return entry->second;
}

void CallTree::add(const StackProfile& profile, std::span<StackProfile::Cell> cells) {
  constexpr uint32_t kUnknown = UINT32_MAX;
  const auto stacks = profile.nodes();
  const auto locations = profile.locations();
  std::vector<uint32_t> own_function(profile.functions().size(), kUnknown);
  // Where each stack is, under the root that it was last placed under.
  struct Place {
    uint32_t root = kUnknown;
    uint32_t node = 0;
  };
  std::vector<Place> places(stacks.size());
  std::vector<uint32_t> unplaced;
  for (StackProfile::Cell& cell : cells) {
    const std::string_view process = profile.threads()[cell.thread].process_name;
    const uint32_t root = roots_ == Roots::kProcesses && !process.empty()
                              ? child_of(kRoot, intern({process, {}, StackProfile::Kind::kProcess}))
                              : kRoot;
    places[StackProfile::kEmptyStack] = {root, root};
    uint32_t stack = cell.stack;
    for (; places[stack].root != root; stack = stacks[stack].parent) unplaced.push_back(stack);
    uint32_t node = places[stack].node;
    for (; !unplaced.empty(); unplaced.pop_back()) {
      const StackProfile::Location& location = locations[stacks[unplaced.back()].location];
      uint32_t& function = own_function[location.function];
      if (function == kUnknown) function = intern(profile.functions()[location.function]);
      node = child_of(node, function);
      nodes_[node].inlined |= location.inlined;
      places[unplaced.back()] = {root, node};
    }
    cell.stack = node;
  }
}

CallTree::Weights CallTree::add(const StackProfile& profile) {
  std::vector<StackProfile::Cell> cells = profile.cells_without_time();
  add(profile, cells);
  Weights self(nodes_.size());
  for (const StackProfile::Cell& cell : cells) self[cell.stack] += cell.weight;
  return self;
}

std::vector<uint32_t> CallTree::preorder() const {
  // Pushing each node onto the front of its parent's list, last name first, sorts every list.
  std::vector<uint32_t> by_name(functions_.size());
  std::iota(by_name.begin(), by_name.end(), 0);
  std::stable_sort(by_name.begin(), by_name.end(),
                   [&](uint32_t a, uint32_t b) { return functions_[a].name > functions_[b].name; });
  std::vector<uint32_t> first_use(functions_.size(), kRoot);
  std::vector<uint32_t> next(nodes_.size(), kRoot);
  for (uint32_t node = 1; node < nodes_.size(); ++node) {
    next[node] = std::exchange(first_use[nodes_[node].function], node);
  }
  std::vector<uint32_t> first_child(nodes_.size(), kRoot);
  for (const uint32_t function : by_name) {
    for (uint32_t node = first_use[function]; node != kRoot;) {
      const uint32_t sibling = std::exchange(first_child[nodes_[node].parent], node);
      node = std::exchange(next[node], sibling);
    }
  }

  std::vector<uint32_t> order;
  order.reserve(nodes_.size() - 1);
  for (uint32_t node = first_child[kRoot]; node != kRoot;) {
    order.push_back(node);
    if (first_child[node] != kRoot) {
      node = first_child[node];
      continue;
    }
    while (node != kRoot && next[node] == kRoot) node = nodes_[node].parent;
    node = next[node];
  }
  return order;
}

CallTree::Weights CallTree::totals(Weights self) const {
  self.resize(nodes_.size());
  for (size_t node = nodes_.size(); --node > 0;) self[nodes_[node].parent] += self[node];
  return self;
}

std::vector<CallTree::FunctionWeight> CallTree::function_weights(const Weights& self) const {
  const Weights total = totals(self);
  std::vector<FunctionWeight> weights(functions_.size());
  std::vector<uint32_t> uses_on_path(functions_.size());
  std::vector<uint32_t> path;
  for (const uint32_t node : preorder()) {
    for (; path.size() >= nodes_[node].depth; path.pop_back()) --uses_on_path[path.back()];
    const uint32_t function = nodes_[node].function;
    path.push_back(function);
    if (uses_on_path[function]++ == 0) weights[function].total += total[node];
    if (node < self.size()) weights[function].self += self[node];
  }
  return weights;
}

std::vector<uint32_t> hottest_functions(const CallTree& tree,
                                        const std::vector<CallTree::FunctionWeight>& weights) {
  const auto& functions = tree.functions();
  std::vector<uint32_t> order;
  for (uint32_t function = 0; function < weights.size(); ++function) {
    const StackProfile::Kind kind = functions[function].kind;
    const bool groups = kind == StackProfile::Kind::kCut || kind == StackProfile::Kind::kProcess;
    if ((groups ? weights[function].self : weights[function].total) > 0) order.push_back(function);
  }
  std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
    return std::tie(weights[b].self, weights[b].total, functions[a].name, a) <
           std::tie(weights[a].self, weights[a].total, functions[b].name, b);
  });
  return order;
}

}  // namespace ringside
