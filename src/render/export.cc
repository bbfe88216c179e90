#include "render/export.h"

#include <algorithm>

#include "render/folded.h"

namespace ringside {
namespace {

bool has_extension(std::string_view path, std::string_view extension) {
  return path.size() >= extension.size() &&
         std::equal(extension.rbegin(), extension.rend(), path.rbegin(), [](char wanted, char got) {
           return wanted == (got >= 'A' && got <= 'Z' ? got - 'A' + 'a' : got);
         });
}

}  // namespace

Result<ExportFormat> export_format_of(std::string_view path) {
  if (has_extension(path, ".html")) return ExportFormat::kHtml;
  if (has_extension(path, ".svg")) return ExportFormat::kSvg;
  if (has_extension(path, ".folded")) return ExportFormat::kFolded;
  if (has_extension(path, ".pb.gz")) return ExportFormat::kPprof;
  Error error = has_extension(path, ".pftrace")
                    ? usage_error("cannot export '{}': Perfetto traces are not available yet", path)
                    : usage_error("cannot tell which format '{}' should have", path);
  return std::move(error).with_fix("end the name with .html, .svg, .folded or .pb.gz (pprof)");
}

Result<> write_export(const std::string& path, const Document& document) {
  const ExportFormat format = TRY(export_format_of(path));
  if (needs_profile(format) && document.profiles.empty()) {
    return usage_error("cannot export '{}': that format holds stacks, and this run has none", path)
        .with_fix("add -g to collect stacks, or export to .html");
  }
  if (format != ExportFormat::kFolded) return failure("cannot write the format of '{}'", path);
  WholeFile file = TRY(WholeFile::create(path));
  TRY(write_folded(file, *document.profiles.front()));
  return file.commit();
}

}  // namespace ringside
