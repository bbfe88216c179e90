#include "render/event_text.h"

#include "base/escape.h"
#include "base/text.h"
#include "render/stack_lines.h"

namespace ringside {
namespace {

// ftrace's four letters: interrupts off, need to reschedule, interrupt context, preemption depth.
void append_trace_flags(TextBuffer& out, uint32_t flags, uint32_t preempt_count) {
  const auto has = [&](uint32_t bit) { return (flags & bit) != 0; };
  const bool irqs_off = has(0x01);
  const bool need_resched = has(0x04);
  const bool hardirq = has(0x08);
  const bool softirq = has(0x10);
  const bool preempt_resched = has(0x20);
  const bool nmi = has(0x40);
  const bool bottom_halves_off = has(0x80);
  out.append(".dbD"[irqs_off + 2 * bottom_halves_off]);
  out.append(".npN"[need_resched + 2 * preempt_resched]);
  out.append(nmi ? "zZ"[hardirq] : ".hsH"[hardirq + 2 * softirq]);
  out.append(".123456789abcdef"[preempt_count & 0xf]);
}

void append_right_aligned(TextBuffer& out, std::string_view text, size_t width, char fill) {
  out.append_repeated(fill, width - std::min(width, display_width(text)));
  out.append(text);
}

void append_number(TextBuffer& out, int value, size_t width, char fill) {
  std::array<char, kDigitsRoom> digits;
  append_right_aligned(out, {digits.data(), put_signed(digits.data(), value)}, width, fill);
}

char* put_seconds(char* out, Nanos time) {
  const uint64_t microseconds = (time + 500) / 1000;
  out = put_unsigned(out, microseconds / 1'000'000);
  *out = '.';
  return put_padded(out + 1, static_cast<uint32_t>(microseconds % 1'000'000), 6);
}

}  // namespace

EventText::Prepared::Prepared(const Schema& schema, KernelNames& names)
    : name(": " + printable(schema.full_name()) + ": "),
      printer(schema, names),
      flags(schema.find("common_flags")),
      preempt_count(schema.find("common_preempt_count")) {}

void EventText::append(TextBuffer& out, const EventRow& row, Nanos wall_time) {
  const Event& event = row.event;
  Prepared& prepared = schemas_.get(*event.schema, names_);
  const Snippet& task = task_part(row, prepared);
  if (!row.lead.empty()) [[unlikely]] {
    out.append(row.lead);
    out.append_repeated(' ',
                        WallClockText::kSize - std::min(WallClockText::kSize, row.lead.size()));
  }
  char* at =
      out.reserve(WallClockText::kSize + 2 * kDigitsRoom + task.room() + prepared.name.room());
  if (row.lead.empty()) at = clock_.put(at, wall_time);
  at = put_seconds(task.put(at), event.time);
  if (row.alias.empty()) {
    out.commit(prepared.name.put(at));
  } else {
    out.commit(put_text(at, ": "));
    append_printable(out, row.alias);
    out.append(": ");
  }
  prepared.printer.print(event.payload, out);
  if (row.remark.empty() && !row.stack && row.footer.empty()) {
    out.append('\n');
  } else {
    append_extras(out, row);
  }
}

const Snippet& EventText::task_part(const EventRow& row, const Prepared& prepared) {
  const Event& event = row.event;
  const bool traced = prepared.flags != nullptr && prepared.preempt_count != nullptr;
  const uint32_t flags = traced ? static_cast<uint8_t>(prepared.flags->integer(event.payload)) : 0;
  const uint32_t depth =
      traced ? static_cast<uint8_t>(prepared.preempt_count->integer(event.payload)) : 0;
  const bool marker = traced && row.with_marker;
  const uint32_t variant = flags | depth << 8 | uint32_t{traced} << 16 | uint32_t{marker} << 17;
  return tasks_.get(event, row.comm, variant, [&] {
    constexpr size_t kNameWidth = 16;
    scratch_.clear();
    append_printable(scratch_, row.comm);
    const size_t name_width = std::min(kNameWidth, display_width(scratch_.view()));
    scratch_.clear();
    scratch_.append_repeated(' ', (marker ? 3 : 1) + kNameWidth - name_width);
    append_printable(scratch_, row.comm);
    scratch_.append(' ');
    append_number(scratch_, event.tid, 6, ' ');
    if (traced) {
      scratch_.append(' ');
      append_trace_flags(scratch_, flags, depth);
    }
    scratch_.append(" [");
    append_number(scratch_, event.cpu, 3, '0');
    scratch_.append("] ");
    return scratch_.view();
  });
}

void EventText::append_extras(TextBuffer& out, const EventRow& row) {
  if (!row.remark.empty()) {
    out.append(' ');
    append_printable(out, row.remark);
  }
  out.append('\n');
  if (row.stack) append_stack_text(out, *row.stack);
  if (!row.footer.empty()) {
    append_printable(out, row.footer);
    out.append('\n');
  }
}

}  // namespace ringside
