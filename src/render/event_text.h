#pragma once

#include "event/print/payload_printer.h"
#include "render/line_parts.h"
#include "render/wall_clock.h"
#include "report/report.h"

namespace ringside {

// TIME MARKER COMM TID FLAGS [CPU] SECONDS: system:name: payload
class EventText {
 public:
  explicit EventText(KernelNames& names) : names_(names) {}

  void append(TextBuffer& out, const EventRow& row, Nanos wall_time);

 private:
  struct Prepared {
    Prepared(const Schema& schema, KernelNames& names);

    Snippet name;
    PayloadPrinter printer;
    const Field* flags;
    const Field* preempt_count;
  };

  const Snippet& task_part(const EventRow& row, const Prepared& prepared);
  static void append_extras(TextBuffer& out, const EventRow& row);

  KernelNames& names_;
  PerSchema<Prepared> schemas_;
  WallClockText clock_;
  TaskSnippets tasks_;
  TextBuffer scratch_;
};

}  // namespace ringside
