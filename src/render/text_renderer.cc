#include "render/text_renderer.h"

#include "base/escape.h"
#include "render/event_text.h"
#include "render/profile_text.h"
#include "render/table_text.h"

namespace ringside {
namespace {

class TextRenderer final : public Renderer {
 public:
  TextRenderer(Sink& out, Sink& err, RenderOptions options, KernelNames& names)
      : out_(out), err_(err), options_(std::move(options)), events_(names) {}

  void event(const EventRow& row) override {
    events_.append(out_.buffer(), row, wall_time(row.event.time));
    out_.flush_if_full();
  }

  void table(const Table& table) override {
    const std::string timestamp = clock_.text(wall_time(table.time));
    append_table_text(out_.buffer(), table,
                      {.timestamp = timestamp,
                       .histograms = options_.histograms,
                       .terminal_width = terminal().columns,
                       .drain = [this](TextBuffer&) { out_.flush(); }});
  }

  void profile(const StackProfile& profile, Nanos time) override {
    out_.buffer().append(clock_.text(wall_time(time)) + "\n");
    append_profile_summary(out_.buffer(), profile, terminal().columns, terminal().colour);
  }

  void text(std::string_view text) override {
    out_.buffer().append(text);
    out_.flush_if_full();
  }

  void message(Messages::Level /*level*/, std::string_view text) override {
    write_message(out_, err_, text);
  }

  void status(std::string_view /*type*/, Nanos time, std::string_view line,
              std::span<const Note> /*notes*/) override {
    out_.buffer().append(fmt::format("{} {}\n", clock_.text(wall_time(time)), printable(line)));
  }

  void gap(const Gap& gap, uint64_t total_lost) override {
    if (gap.count == 0 || (!options_.every_loss && gap.from < next_loss_line_)) return;
    out_.flush();
    err_.buffer().append(
        fmt::format("{} {}: lost {} events ({}){}\n", clock_.text(wall_time(gap.from)),
                    options_.command, total_lost - lost_told_, total_lost,
                    options_.every_loss ? fmt::format(" on CPU {}", gap.cpu) : ""));
    err_.flush();
    lost_told_ = total_lost;
    next_loss_line_ = gap.from + options_.loss_period;
  }

  void summary(const Accounts& accounts, bool quiet) override {
    if (!quiet || accounts.lost > 0) write_message(out_, err_, accounts.describe());
  }

 private:
  Sink& out_;
  Sink& err_;
  RenderOptions options_;
  EventText events_;
  WallClockText clock_;
  uint64_t lost_told_ = 0;
  Nanos next_loss_line_ = 0;
};

}  // namespace

std::unique_ptr<Renderer> make_text_renderer(Sink& out, Sink& err, RenderOptions options,
                                             KernelNames& names) {
  return std::make_unique<TextRenderer>(out, err, std::move(options), names);
}

}  // namespace ringside
