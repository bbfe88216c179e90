#include "kernel/task_facts.h"

#include <poll.h>
#include <sys/uio.h>

#include <bit>

#include "base/file.h"
#include "base/text.h"
#include "event/syscall_names.h"
#include "kernel/procfs.h"

namespace ringside {

Result<std::string> thread_wait_fact(const std::string& tid) {
  const std::string status = TRY(read_file(task_file(tid, "stat")));
  const size_t letter = status.rfind(") ");
  if (letter == status.npos) return failure("thread {} has no state", tid);
  std::string answer = status.substr(letter + 2, 1) + "\n";
  if (answer == "R\n") return answer;
  const std::string call = read_file(task_file(tid, "syscall")).value_or("");
  if (trim(call) == "running") return std::string("R\n");
  answer += trim(call);
  // Lines are "[<0>] do_select+0x78b/0x830". Only root may read them.
  const Result<std::string> stack = read_file(task_file(tid, "stack"));
  if (!stack.ok()) return answer + "\n" + read_file(task_file(tid, "wchan")).value_or("");
  for (const std::string_view line : split(*stack, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() > 1) answer += fmt::format("\n{}", words[1].substr(0, words[1].find('+')));
  }
  return answer;
}

Result<std::string> polled_fact(const std::string& subject) {
  const std::vector<std::string_view> words = split_words(subject);
  if (words.size() != 2) return failure("'{}' is no thread and address", subject);
  const auto address = parse_integer<uintptr_t>(words[1]).value_or(0);
  const std::string line = read_file(task_file(words[0], "syscall")).value_or("");
  const std::vector<std::string_view> call = split_words(line);
  if (call.size() < 3 || call[1] != fmt::format("{:#x}", address) || call[2] != "0x1" ||
      !syscall_name(parse_integer<int64_t>(call[0]).value_or(-1)).ends_with("poll")) {
    return std::string();
  }
  pollfd polled{};
  const iovec here{&polled, sizeof polled};
  const iovec there{std::bit_cast<void*>(address), sizeof polled};
  const int tid = parse_integer<int>(words[0]).value_or(0);
  if (::process_vm_readv(tid, &here, 1, &there, 1, 0) != ssize_t{sizeof polled} || polled.fd < 0) {
    return std::string();
  }
  return fmt::format("{} {}", polled.fd, (polled.events & POLLOUT) != 0 ? "write" : "read");
}

}  // namespace ringside
