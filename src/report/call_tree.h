#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "report/stack_profile.h"

namespace ringside {

// The stacks of one or more profiles as a tree of functions, with source lines merged. It holds
// only the shape: weights are vectors beside it, so two profiles can share one tree. It borrows
// the profiles' text.
class CallTree {
 public:
  using Function = StackProfile::Function;
  using Weights = std::vector<uint64_t>;  // by node

  // Folded files have no objects, so whatever writes or compares them goes by name alone.
  enum class Match { kName, kNameAndObject };
  enum class Roots { kFunctions, kProcesses };

  // A parent comes before its children.
  struct Node {
    uint32_t parent = 0;
    uint32_t function = 0;  // means nothing in the root
    uint32_t depth = 0;
    bool inlined = false;
  };
  struct FunctionWeight {
    uint64_t self = 0;
    uint64_t total = 0;  // a stack counts once, however often it holds the function
  };

  static constexpr uint32_t kRoot = 0;

  CallTree(Match match, Roots roots);
  CallTree(CallTree&&) noexcept;
  ~CallTree();

  // Returns the weight of the stacks that end in each node.
  Weights add(const StackProfile& profile);
  // Turns each cell's stack into a node of this tree.
  void add(const StackProfile& profile, std::span<StackProfile::Cell> cells);
  // From now on, what is added as `other` is `function`.
  void alias(const Function& other, uint32_t function);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Function>& functions() const { return functions_; }
  const Function& function_at(uint32_t node) const { return functions_[nodes_[node].function]; }

  // Every node but the root, depth first, with siblings in order of name.
  std::vector<uint32_t> preorder() const;
  // Each node's weight with that of its descendants.
  Weights totals(Weights self) const;
  // By function.
  std::vector<FunctionWeight> function_weights(const Weights& self) const;

 private:
  struct Index;

  uint32_t intern(const Function& function);
  uint32_t child_of(uint32_t parent, uint32_t function);

  Match match_;
  Roots roots_;
  std::vector<Node> nodes_;
  std::vector<Function> functions_;
  std::unique_ptr<Index> index_;
};

// Largest self weight first, then largest total. Leaves out what has no weight, and labels that
// only group stacks.
std::vector<uint32_t> hottest_functions(const CallTree& tree,
                                        const std::vector<CallTree::FunctionWeight>& weights);

}  // namespace ringside
