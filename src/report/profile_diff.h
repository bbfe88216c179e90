#pragma once

#include <memory>
#include <string>
#include <vector>

#include "report/call_tree.h"
#include "report/stack_profile.h"

namespace ringside {

// A profile from a file. Weights there may have fractions, so they are kept multiplied by `scale`.
struct ImportedProfile {
  StackProfile profile;
  double scale = 1;
};

// Two profiles on one tree, matched by name. Their totals may differ because the work changed or
// because one run was longer, and nothing here can tell which, so both views are always at hand.
class ProfileDiff {
 public:
  // What ranks and colours the changes: the share of each profile's total, or the weight itself.
  enum class Measure { kShare, kWeight };

  struct Side {
    ImportedProfile source;
    CallTree::Weights self;  // scaled, by node
    double total = 0;
  };
  struct Change {
    double before = 0;
    double after = 0;
    double before_share = 0;  // 0 to 1
    double after_share = 0;

    double by(Measure measure) const {
      return measure == Measure::kShare ? after_share - before_share : after - before;
    }
  };
  struct Row {
    uint32_t function = 0;
    Change self;
    Change total;
  };

  ProfileDiff(ImportedProfile before, ImportedProfile after, StackProfile::Unit unit,
              Measure measure, std::vector<std::string> notes = {});

  const Side& before() const { return before_; }
  const Side& after() const { return after_; }
  const CallTree& tree() const { return tree_; }
  StackProfile::Unit unit() const { return unit_; }
  Measure measure() const { return measure_; }
  // Sentences on whatever was assumed.
  const std::vector<std::string>& notes() const { return notes_; }

  // From scaled weights.
  Change change_of(uint64_t before, uint64_t after) const;
  // A row a function, from the one whose self weight grew most to the one that shrank most.
  std::vector<Row> rows() const;

 private:
  void match_renamed_program();

  Side before_;
  Side after_;
  CallTree tree_{CallTree::Match::kName, CallTree::Roots::kProcesses};
  StackProfile::Unit unit_;
  Measure measure_;
  std::vector<std::string> notes_;
};

}  // namespace ringside
