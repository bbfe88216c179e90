#include "report/table_history.h"

#include <gtest/gtest.h>

namespace ringside {
namespace {

Table numbered_table(Nanos time, size_t rows, std::string name = "t") {
  Table table{.name = std::move(name), .time = time, .columns = {{.key = "n"}}};
  table.produce_rows(rows, [](size_t i, TableRow& row) { row.add(i); });
  return table;
}

TEST(TableHistory, CapsRowsButKeepsTheTotals) {
  TableHistory history({.rows = 3});
  Table table = numbered_table(1, 10);
  table.add_row().add("total");
  history.add(table);
  const auto& interval = history.series()[0].intervals[0];
  ASSERT_EQ(interval.rows.size(), 3U);
  EXPECT_EQ(std::get<uint64_t>(interval.rows[1].cells[0]), 1U);
  EXPECT_EQ(std::get<std::string>(interval.rows[2].cells[0]), "total");
  EXPECT_EQ(interval.rows_omitted, 8U);
}

TEST(TableHistory, DropsAndCountsTheOldestIntervals) {
  for (const auto& [limits, kept] : {std::pair(TableHistory::Limits{.intervals = 4}, 4U),
                                     std::pair(TableHistory::Limits{.bytes = 1}, 1U)}) {
    TableHistory history(limits);
    for (Nanos time = 1; time <= 10; ++time) history.add(numbered_table(time, 5));
    const auto& series = history.series()[0];
    EXPECT_EQ(series.intervals.size(), kept);
    EXPECT_EQ(series.intervals_omitted, 10 - kept);
    EXPECT_EQ(series.intervals.back().time, 10U);
  }
}

TEST(TableHistory, TellsTablesApartAndCapsThem) {
  TableHistory history({.tables = 2});
  for (const Nanos time : {1U, 1U, 2U, 2U}) history.add(numbered_table(time, 1));
  history.add(numbered_table(2, 1, "other"));
  history.add({.name = "words", .shown = ShownIn::kText});
  ASSERT_EQ(history.series().size(), 2U);
  EXPECT_EQ(history.series()[1].intervals.size(), 2U);
  EXPECT_EQ(history.tables_omitted(), 1U);
}

TEST(TableHistory, OwnsTheTextOfFrames) {
  TableHistory history;
  std::string name = "allocate";
  const Frame frame{.symbol = name, .object = "/bin/demo"};
  Table table{.columns = {{.key = "stack"}}};
  table.add_row().add(StackView{{&frame, 1}});
  history.add(table);
  name[0] = 'X';
  EXPECT_EQ(history.series()[0].intervals[0].frames[0].name, "allocate");
}

}  // namespace
}  // namespace ringside
