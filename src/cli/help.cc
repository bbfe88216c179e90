#include "cli/help.h"

#include "base/escape.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/run_options.h"
#include "kernel/kernel_catalog.h"

namespace ringside {
namespace {

std::string help_entry(std::string_view name, std::string_view text, size_t width) {
  if (name.size() >= width) return fmt::format("  {}\n  {:{}}{}\n", name, "", width, text);
  return fmt::format("  {:{}}{}\n", name, width, text);
}

std::string selector_template(const Command& command, const std::string& source) {
  std::string text = source + "/FILTER/";
  for (const std::string_view attribute : split_words(command.attributes)) {
    text += fmt::format("{}/", attribute);
  }
  return text + "alias=NAME/stack/";
}

std::string schema_json(const Schema& schema) {
  std::vector<std::string> fields;
  fields.reserve(schema.fields.size());
  for (const Field& field : schema.fields) {
    fields.push_back(fmt::format(R"({{"name":{},"type":{},"offset":{},"size":{},"signed":{}}})",
                                 json_string(field.name), json_string(field.type), field.offset,
                                 field.size, field.is_signed));
  }
  return fmt::format("{{\"type\":\"format\",\"event\":{},\"fields\":[{}],\"text\":{}}}\n",
                     json_string(schema.full_name()), join(fields, ","),
                     json_string(schema.format));
}

void append_help_text(TextBuffer& out, const std::string& text, bool json) {
  out.append(json ? fmt::format("{{\"type\":\"help\",\"text\":{}}}\n", json_string(text)) : text);
}

class Help final : public UtilityProgram {
 public:
  void declare(OptionSet& options) override {
    options_ = &options;
    options.selectors("-e, --event SELECTOR", "Describe these events; repeatable", selectors_);
    options.flag("--json", "Write JSON Lines", json_);
  }

  Result<> run(const std::vector<std::string>& arguments, TextBuffer& out) override {
    const std::string name = arguments.empty() ? "trace" : arguments[0];
    const Command* analysis = find_analysis(name);
    const Utility* utility = find_utility(name);
    if (analysis == nullptr && utility == nullptr) return no_such_command(name);
    if (!selectors_.empty()) {
      return describe_selected_events(analysis != nullptr ? *analysis : utility->description,
                                      *options_, {}, json_, out);
    }
    if (arguments.empty()) {
      append_help_text(out, general_help(), json_);
    } else if (analysis != nullptr) {
      const std::unique_ptr<Invocation> invocation = TRY(parse_invocation(*analysis, {}));
      append_help_text(out, command_help(*analysis, invocation->options), json_);
    } else {
      OptionSet options;
      const std::unique_ptr<UtilityProgram> program = utility->make();
      program->declare(options);
      append_help_text(out, command_help(utility->description, options), json_);
    }
    if (json_) out.append("{\"type\":\"summary\",\"tracepoints\":0}\n");
    return {};
  }

 private:
  const OptionSet* options_ = nullptr;
  std::vector<std::string> selectors_;
  bool json_ = false;
};

}  // namespace

std::string general_help() {
  constexpr size_t kWidth = 14;
  std::string text =
      "Ringside traces and profiles Linux, and accounts for every event.\n\n"
      "Usage: ringside COMMAND [options] [-- workload]\n\nCommands:\n";
  for (const Command* command : analyses())
    text += help_entry(command->name, command->summary, kWidth);
  for (const Utility* utility : utilities()) {
    text += help_entry(utility->description.name, utility->description.summary, kWidth);
  }
  text += "\nOther forms:\n";
  text += help_entry("COMMAND --help", "A command's options, with examples", 19);
  text += help_entry("--symbols BINARY", "Turn addresses on stdin into names, and back", 19);
  text += help_entry("-V, --version", "Print the version", 19);
  return text +
         "\nExamples:\n"
         "  ringside profile -- make -j4\n"
         "  ringside trace -e syscalls:sys_enter_openat -p nginx\n";
}

std::string command_help(const Command& command, const OptionSet& options) {
  constexpr size_t kWidth = 27;
  std::string text = fmt::format("{}.\n\nUsage: ringside {} {}\n\n{}\n", command.summary,
                                 command.name, command.usage, command.about);
  std::string_view group;
  bool has_selectors = false;
  for (const Option& option : options.all()) {
    has_selectors = has_selectors || option.selects_events;
    if (option.help.empty()) continue;
    if (option.group != group) text += fmt::format("\n{}:\n", group = option.group);
    text += help_entry((option.letter != 0 ? "" : "    ") + option.synopsis, option.help, kWidth);
  }
  if (has_selectors) {
    text += fmt::format(
        "\nSelectors are SOURCE[/FILTER/ATTRIBUTE/.../], joined by commas:\n"
        "  SOURCE     SYSTEM:NAME with wildcards, kprobe:FUNCTION, uprobe:FUNCTION@LIBRARY,\n"
        "             uprobe:FUNCTION@\"PATH\", kretprobe:, uretprobe:, or COMMAND/OPTIONS/\n"
        "  ATTRIBUTE  stack max-stack=N alias=NAME cpus=LIST{}{}\n"
        "Add the word `help` to a command line to see its events' fields.\n",
        command.attributes.empty() ? "" : "\n             ", command.attributes);
  }
  text += "\nExamples:\n";
  for (const std::string_view line : split(command.examples, '\n'))
    text += fmt::format("  {}\n", line);
  return text;
}

Result<> describe_selected_events(const Command& command, const OptionSet& options,
                                  const TargetOptions& targets, bool json, TextBuffer& out) {
  StderrMessages messages;
  const Targets resolved = TRY(Targets::resolve(targets, messages));
  KernelCatalog catalog(resolved, messages);
  std::vector<std::string> words = {"ringside", std::string(command.name)};
  std::vector<const Schema*> schemas;
  for (const Option& option : options.all()) {
    for (const std::string& text :
         option.selects_events ? option.given : std::vector<std::string>()) {
      std::vector<std::string> templates;
      for (const Selector& selector : TRY(parse_selectors(text))) {
        if (find_analysis(selector.source) != nullptr) {
          templates.push_back(selector.source + "/OPTIONS/");
          continue;
        }
        templates.push_back(selector_template(command, selector.source));
        for (const Schema* schema : TRY(catalog.resolve(selector.source)))
          schemas.push_back(schema);
      }
      words.push_back(option.letter != 0 ? fmt::format("-{}", option.letter) : "--" + option.name);
      words.push_back(join(templates, ","));
    }
  }
  append_help_text(out,
                   schemas.empty() ? command_help(command, options)
                                   : printable(quote_words(words)) + " [options] [-- workload]\n",
                   json);
  for (const Schema* schema : schemas) {
    out.append(json ? schema_json(*schema)
                    : fmt::format("\n{}\n{}", printable(schema->full_name()), schema->format));
  }
  if (json)
    out.append(fmt::format("{{\"type\":\"summary\",\"tracepoints\":{}}}\n", schemas.size()));
  return {};
}

const Utility kHelpUtility = {
    .description = {.name = "help",
                    .summary = "Explain a command, or show the fields of events",
                    .usage = "[COMMAND] [-e SELECTOR] [--json]",
                    .about =
                        "With -e it prints a command line to fill in, and each event's format. "
                        "The word `help`\nafter any command's options does the same.",
                    .examples = R"(# The options of trace
ringside help trace
# The fields that a filter can use
ringside help -e sched:sched_switch)"},
    .make = make_utility<Help>};

}  // namespace ringside
