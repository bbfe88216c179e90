#include "analysis/why/descriptors.h"

#include <algorithm>

#include "analysis/why/timed_fact.h"

namespace ringside::why {
namespace {

constexpr size_t kMostDescriptors = 1'000'000;
// Naming a socket reads a table of all of them. Beyond a first burst, it gets 2% of the time.
constexpr Nanos kNamingShare = 50;
constexpr Nanos kNamingBurst = 5 * kSecond;
// Files are renamed, and a flight recorder needs answers within what it keeps.
constexpr Nanos kNameLasts = kSecond;
// A longer reading was mostly a wait for a CPU.
constexpr Nanos kDearestNaming = 20 * kMillisecond;

}  // namespace

DescriptorId Descriptors::find(int pid, int tid, uint32_t fd, Nanos now) {
  Open& open = open_[{pid, fd}];
  if (now < open.next_asking) return open.id;
  if (entries_.size() >= kMostDescriptors || paid_until_ > now + kNamingBurst) {
    dropped_ += open.id == kNoDescriptor ? 1 : 0;
    return open.id;
  }
  const std::optional<Entry> entry = ask(tid, fd, now);
  open.next_asking = now + (entry ? kNameLasts : kNameLasts / 20);
  const Entry& old = entries_[open.id];
  if (!entry || old.read_at > now || entry->description.name == old.description.name)
    return open.id;
  entries_.push_back(*entry);
  return open.id = static_cast<DescriptorId>(entries_.size() - 1);
}

std::optional<Descriptors::Entry> Descriptors::ask(int tid, uint32_t fd, Nanos now) {
  const auto fact = ask_timed(catalog_, "descriptor", fmt::format("{} {}", tid, fd));
  // The replay of a run's last part has answers from before it.
  if (!fact || fact->answered < now) return std::nullopt;
  const Nanos cost = std::min(fact->answered - fact->asked, kDearestNaming);
  paid_until_ = std::max(paid_until_, now) + cost * kNamingShare;

  const std::string_view text = fact->text;
  const std::string_view traits = text.substr(0, text.find('\n'));
  const std::string_view name = text.substr(std::min(traits.size() + 1, text.size()));
  return Entry{{texts_.intern(name), traits.find("accepted") != traits.npos,
                traits.find("local") != traits.npos},
               fact->answered};
}

void Descriptors::retire(DescriptorId id, Nanos now) {
  if (now <= entries_[id].read_at) entries_[id] = {};
}

void Descriptors::on_close(int pid, uint32_t first, uint32_t last, Nanos now) {
  auto entry = open_.lower_bound({pid, first});
  for (; entry != open_.end() && entry->first <= std::pair(pid, last); entry = open_.erase(entry)) {
    retire(entry->second.id, now);
  }
}

void Descriptors::distrust(Nanos now) {
  for (const auto& [key, open] : open_) retire(open.id, now);
  open_.clear();
}

}  // namespace ringside::why
