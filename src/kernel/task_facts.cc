#include "kernel/task_facts.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <climits>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"
#include "event/syscall_names.h"
#include "kernel/mounts.h"

namespace ringside {
namespace {

std::string task_file(std::string_view tid, std::string_view name) {
  return fmt::format("/proc/{0}/task/{0}/{1}", tid, name);
}

// "0100007F:1F90", whose address is in words of the machine's byte order.
std::string socket_address(std::string_view hex) {
  const std::string_view digits = hex.substr(0, hex.find(':'));
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < std::min(words.size(), digits.size() / 8); ++i) {
    words[i] = parse_integer<uint32_t>(digits.substr(i * 8, 8), 16).value_or(0);
  }
  const bool is_mapped =
      digits.size() > 8 && words[0] == 0 && words[1] == 0 && words[2] == htonl(0xffff);
  const bool is_v4 = digits.size() == 8 || is_mapped;
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(is_v4 ? AF_INET : AF_INET6, &words[is_mapped ? 3 : 0], text.data(), text.size());
  const int port = parse_integer<int>(hex.substr(hex.find(':') + 1), 16).value_or(0);
  return is_v4 ? fmt::format("{}:{}", text.data(), port)
               : fmt::format("[{}]:{}", text.data(), port);
}

// The kernel gives such a port to a client that sends without binding.
bool is_ephemeral(std::string_view hex_port) {
  const std::string range = read_file("/proc/sys/net/ipv4/ip_local_port_range").value_or("");
  const std::vector<std::string_view> ends = split_words(range);
  const int port = parse_integer<int>(hex_port, 16).value_or(0);
  return ends.size() == 2 && port >= parse_integer<int>(ends[0]).value_or(0) &&
         port <= parse_integer<int>(ends[1]).value_or(0);
}

Result<std::string> inet_socket(const std::string& table, std::string_view inode,
                                std::string_view protocol) {
  constexpr size_t kLocal = 1, kRemote = 2, kState = 3, kInode = 9;
  const auto port_of = [](std::string_view hex) { return hex.substr(hex.find(':') + 1); };
  std::vector<std::string_view> listening;  // the kernel lists these first
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() <= kInode) continue;
    if (words[kState] == "0A") listening.push_back(port_of(words[kLocal]));
    if (words[kInode] != inode) continue;
    const std::string local = socket_address(words[kLocal]);
    const std::string peer = socket_address(words[kRemote]);
    const std::string_view traits =
        peer.starts_with("127.") || peer.starts_with("[::1]") ? "local" : "";
    if (port_of(words[kRemote]) == "0000") {
      const bool serves = words[kState] == "0A" || !is_ephemeral(port_of(words[kLocal]));
      return fmt::format("{}\n{} port {}", serves ? "accepted" : "", protocol, local);
    }
    if (std::count(listening.begin(), listening.end(), port_of(words[kLocal])) == 0) {
      return fmt::format("{}\n{} peer {}", traits, protocol, peer);
    }
    return fmt::format("accepted {}\n{} client {} of {}", traits, protocol, peer, local);
  }
  return failure("the socket has gone");
}

// Only a bound socket has a path, and those that it accepts.
std::string unix_socket(const std::string& table, std::string_view inode) {
  constexpr size_t kInode = 6, kPath = 7;
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() <= kPath || words[kInode] != inode) continue;
    return fmt::format("accepted\nunix socket {}",
                       line.substr(static_cast<size_t>(words[kPath].data() - line.data())));
  }
  return fmt::format("\nunix socket:[{}]", inode);
}

Result<std::string> link_target(const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return system_error(errno, "cannot read " + path);
  return std::string(target.data(), static_cast<size_t>(size));
}

bool lists_cpu(std::string_view controllers) {
  const std::vector<std::string_view> names = split(controllers, ',');
  return std::count(names.begin(), names.end(), "cpu") > 0;
}

struct CpuCgroup {
  std::string mount;
  std::string path;  // below it: empty, or from a slash
};

// In version 1 if the controller is there, else in version 2.
std::optional<CpuCgroup> cpu_cgroup(std::string_view memberships) {
  std::optional<std::string_view> v1, v2;
  for (const std::string_view line : split(memberships, '\n')) {
    const std::vector<std::string_view> parts = split(line, ':');
    if (parts.size() < 3) continue;
    const std::string_view path = line.substr(parts[0].size() + parts[1].size() + 2);
    if (lists_cpu(parts[1])) v1 = path;
    if (parts[1].empty()) v2 = path;
  }
  for (const Mount& mount : list_mounts()) {
    if (v1 ? mount.type != "cgroup" || !lists_cpu(mount.options) : mount.type != "cgroup2")
      continue;
    std::string_view path = v1 ? *v1 : v2.value_or("");
    if (mount.root != "/" && !take_prefix(path, mount.root)) continue;
    if (path.empty() || path[0] == '/')
      return CpuCgroup{mount.path, std::string(path == "/" ? "" : path)};
  }
  return std::nullopt;
}

}  // namespace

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

Result<std::string> descriptor_fact(const std::string& subject) {
  const std::vector<std::string_view> words = split_words(subject);
  if (words.size() != 2) return failure("'{}' is no thread and descriptor", subject);
  const std::string path = task_file(words[0], fmt::format("fd/{}", words[1]));
  const std::string target = TRY(link_target(path));
  std::string_view inode = target;
  if (!take_prefix(inode, "socket:[")) return "\n" + target;
  inode.remove_suffix(1);

  std::array<char, 32> name{};
  ::getxattr(path.c_str(), "system.sockprotoname", name.data(), name.size() - 1);
  const std::string_view protocol = name.data();
  const auto table = [&](std::string_view file) {
    return read_file(task_file(words[0], fmt::format("net/{}", file))).value_or("");
  };
  if (protocol.starts_with("UNIX")) return unix_socket(table("unix"), inode);
  const std::string_view family = protocol.starts_with("TCP")   ? "tcp"
                                  : protocol.starts_with("UDP") ? "udp"
                                                                : "";
  if (family.empty()) return fmt::format("\n{} {}", protocol, target);
  const std::string file = fmt::format("{}{}", family, protocol.ends_with("v6") ? "6" : "");
  return inet_socket(table(file), inode, family).value_or("\n" + target);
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

Result<std::string> cpu_quota_fact(const std::string& tid) {
  const std::optional<CpuCgroup> cgroup = cpu_cgroup(TRY(read_file(task_file(tid, "cgroup"))));
  if (!cgroup) return std::string();
  std::string tightest, folders;
  double least_share = 0;
  for (std::string path = cgroup->path;; path.resize(path.rfind('/'))) {
    const std::string folder = cgroup->mount + path;
    Result<std::string> v2 = read_file(folder + "/cpu.max");
    const std::string limit = v2.ok() ? v2.take()
                                      : read_file(folder + "/cpu.cfs_quota_us").value_or("") +
                                            read_file(folder + "/cpu.cfs_period_us").value_or("");
    const std::vector<std::string_view> words = split_words(limit);
    const Nanos quota = words.size() == 2 ? parse_integer<Nanos>(words[0]).value_or(0) : 0;
    const Nanos period = words.size() == 2 ? parse_integer<Nanos>(words[1]).value_or(0) : 0;
    if (quota > 0 && period > 0) {
      const double share = static_cast<double>(quota) / static_cast<double>(period);
      if (folders.empty() || share < least_share) {
        least_share = share;
        tightest = fmt::format("{} {}\n{}", quota * kMicrosecond, period * kMicrosecond,
                               path.empty() ? "/" : path);
      }
      folders += "\n" + folder;
    }
    if (path.empty()) return tightest + folders;
  }
}

Result<std::string> cpu_throttling_fact(const std::string& folders) {
  uint64_t periods = 0;
  Nanos throttled = 0;
  for (const std::string_view folder : split(folders, '\n')) {
    const std::string stat = TRY(read_file(fmt::format("{}/cpu.stat", folder)));
    const std::vector<std::string_view> words = split_words(stat);
    for (size_t i = 0; i + 1 < words.size(); i += 2) {
      const uint64_t value = parse_integer<uint64_t>(words[i + 1]).value_or(0);
      if (words[i] == "nr_periods") periods = std::max(periods, value);
      if (words[i] == "throttled_time") throttled += value;
      if (words[i] == "throttled_usec") throttled += value * kMicrosecond;
    }
  }
  return fmt::format("{} {}", periods, throttled);
}

}  // namespace ringside
