#include "system/jit_map.h"

#include <algorithm>

namespace ringside {
namespace {

constexpr uint64_t kMaxJitBytesRead = 256 << 20;
constexpr size_t kJitBlockSize = 65536;
constexpr size_t kJitTailSize = 256;

}  // namespace

JitMap::JitMap(std::shared_ptr<const TargetRoot> root, JitOwner owner)
    : root_(std::move(root)),
      owner_(owner),
      path_("/tmp/perf-" + std::to_string(owner.inner_pid) + ".map") {
  reopen();
}

void JitMap::reopen() {
  // A link could lead us to a file that the process may not read itself.
  Fd fd = root_->open(path_, TargetRoot::LastLink::kRefuse);
  if (!fd.valid()) return;
  // /tmp is everyone's, and keeps the maps of earlier processes that had this pid. File times come
  // from a coarse clock.
  constexpr int64_t kClockSlack = 20'000'000;
  const FileStamp stamp = FileStamp::of(fd.get());
  if (owner_.user && stamp.owner != *owner_.user && stamp.owner != 0) return;
  if (stamp.links > 1 && stamp.owner != owner_.user) return;
  if (stamp.written < owner_.started - kClockSlack) return;
  fd_ = std::move(fd);
}

bool JitMap::refresh(size_t room) {
  if (!root_) return true;
  const size_t max_size = symbols_.size() + room;
  if (fd_.valid()) {
    const bool complete = read_more(max_size);
    if (stamp_.links > 0) return complete;
  }
  reopen();
  return !fd_.valid() || read_more(max_size);
}

void JitMap::close() {
  root_.reset();
  fd_.reset();
}

std::string JitMap::read(uint64_t offset, size_t size) const {
  std::string bytes(size, '\0');
  const ssize_t got = ::pread(fd_.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

bool JitMap::read_more(size_t max_size) {
  const FileStamp before = std::exchange(stamp_, FileStamp::of(fd_.get()));
  if (stamp_.same_contents(before)) return true;
  if (read(position_ - last_read_.size(), last_read_.size()) != last_read_) {
    position_ = 0;
    last_read_.clear();
  }
  while (position_ < stamp_.size) {
    if (total_read_ > kMaxJitBytesRead || symbols_.size() >= max_size) return false;
    const std::string block = read(position_, std::min(kJitBlockSize, stamp_.size - position_));
    size_t taken = symbols_.add_lines(block);
    if (taken == 0 && block.size() < kJitBlockSize) break;  // a line that is still being written
    if (taken == 0) taken = block.size();
    position_ += taken;
    total_read_ += taken;
    const size_t tail = std::min(taken, kJitTailSize);
    last_read_.assign(block, taken - tail, tail);
  }
  return true;
}

}  // namespace ringside
