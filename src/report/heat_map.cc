#include "report/heat_map.h"

#include <algorithm>
#include <array>

namespace ringside {

HeatMap::HeatMap(std::string name, ValueUnit unit)
    : name_(std::move(name)), unit_(unit), rows_(RINGSIDE_BUCKET_COUNT(kRowBits)) {}

HeatMap::Range HeatMap::row_range(size_t row) const {
  const auto bucket = static_cast<unsigned>(first_row_ + row);
  return {ringside_bucket_low(bucket, kRowBits), ringside_bucket_high(bucket, kRowBits)};
}

uint64_t HeatMap::count(size_t column, size_t row) const {
  const std::vector<uint64_t>& counts = rows_[first_row_ + row];
  return counts.empty() ? 0 : counts[column];
}

void HeatMap::spread(Nanos from, Nanos to, uint64_t value, uint64_t count) {
  constexpr unsigned kFinestShift = 24;
  if (count == 0) return;
  if (shift_ < kFinestShift) make_room(from, kFinestShift);
  const __uint128_t whole = __uint128_t{to - from} + 1;
  for (uint64_t placed = 0, time = from; placed < count;) {
    const Nanos last = std::min(to, time | (column_width() - 1));
    const auto due =
        static_cast<uint64_t>(((__uint128_t{last - from} + 1) * count + whole / 2) / whole);
    if (due > placed) add(time, value, due - placed);
    placed = due;
    // Straight to the column of the next value.
    const auto next = static_cast<Nanos>((__uint128_t{placed} * whole + whole / 2) / count);
    time = std::min(to, std::max(last + 1, from + std::min(next, to - from)));
  }
}

void HeatMap::open_row(std::vector<uint64_t>& row) {
  row.resize(kMaxColumns);
  const auto index = static_cast<size_t>(&row - rows_.data());
  first_row_ = std::min(first_row_, index);
  last_row_ = std::max(last_row_, index);
}

void HeatMap::make_room(Nanos time, unsigned least_shift) {
  const Nanos slot = time >> shift_;
  Nanos first = empty() ? slot : std::min(slot, first_slot_);
  Nanos last = empty() ? slot : std::max(slot, first_slot_ + columns_ - 1);
  unsigned halvings = 0;
  for (; last - first >= kMaxColumns || shift_ + halvings < least_shift; ++halvings) {
    first /= 2;
    last /= 2;
  }
  if (halvings > 0 || first != first_slot_) {
    for (std::vector<uint64_t>& row : rows_) {
      if (row.empty()) continue;
      std::array<uint64_t, kMaxColumns> merged{};
      for (size_t i = 0; i < columns_; ++i)
        merged[((first_slot_ + i) >> halvings) - first] += row[i];
      row.assign(merged.begin(), merged.end());
    }
  }
  shift_ += halvings;
  first_slot_ = first;
  columns_ = last - first + 1;
}

}  // namespace ringside
