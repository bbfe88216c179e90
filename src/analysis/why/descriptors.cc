#include "analysis/why/descriptors.h"

#include <algorithm>

#include "analysis/why/timed_fact.h"

namespace ringside::why {
namespace {

constexpr size_t kMostDescriptors = 1'000'000;
constexpr size_t kMostAdopted = 100'000;
// Naming a socket reads a table of all of them. Beyond a first burst, it gets 2% of the time.
constexpr Nanos kNamingShare = 50;
constexpr Nanos kNamingBurst = 5 * kSecond;
// Files are renamed, and a flight recorder needs answers within what it keeps.
constexpr Nanos kNameLasts = kSecond;
// A longer reading was mostly a wait for a CPU.
constexpr Nanos kDearestNaming = 20 * kMillisecond;

}  // namespace

DescriptorId Descriptors::adopt(const DescriptorName& name) {
  std::string_view text = name.text;
  if (adopted_.size() >= kMostAdopted && !adopted_.contains({text, name.accepted})) {
    // With no name, it still tells waiting for a client from a stall.
    text = {};
    ++dropped_;
  }
  const TextId text_id = texts_.intern(text);
  const auto [known, is_new] = adopted_.try_emplace({texts_.text(text_id), name.accepted},
                                                    static_cast<DescriptorId>(entries_.size()));
  if (is_new) entries_.push_back({{text_id, name.accepted, name.is_local && !text.empty()}});
  return known->second;
}

DescriptorId Descriptors::find(int pid, int tid, uint32_t fd, Nanos now) {
  if (entries_.size() >= kMostDescriptors || open_.size() >= kMostDescriptors) {
    ++dropped_;
    return kNoDescriptor;
  }
  Open& open = open_[{pid, fd}];
  if (now < open.next_asking) return open.id;
  const bool affordable = paid_until_ <= now + kNamingBurst;
  std::optional<Entry> entry = affordable ? ask(tid, fd, now) : std::nullopt;
  if (affordable) open.next_asking = now + (entry ? kNameLasts : kNameLasts / 20);
  if (open.id != kNoDescriptor) {
    const Entry& old = entries_[open.id];
    if (!entry || old.read_at > now || entry->description.name == old.description.name)
      return open.id;
  } else if (!entry && open.path.empty()) {
    dropped_ += affordable ? 0 : 1;
    return kNoDescriptor;
  }
  entries_.push_back(entry.value_or(Entry{}));
  entries_.back().opened_as = texts_.intern(open.path);
  return open.id = static_cast<DescriptorId>(entries_.size() - 1);
}

void Descriptors::on_open(int pid, uint32_t fd, std::string_view path, Nanos now) {
  on_close(pid, fd, fd, now);
  if (!path.empty() && open_.size() < kMostDescriptors) open_[{pid, fd}].path = path;
}

void Descriptors::on_duplicate(int pid, uint32_t from, uint32_t to, Nanos now) {
  const auto source = open_.find({pid, from});
  if (from != to) on_open(pid, to, source != open_.end() ? source->second.path : "", now);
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
  if (now <= entries_[id].read_at) entries_[id] = {.opened_as = entries_[id].opened_as};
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
