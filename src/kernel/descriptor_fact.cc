#include "kernel/descriptor_fact.h"

#include <arpa/inet.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "base/file.h"
#include "base/text.h"
#include "kernel/procfs.h"

namespace ringside {
namespace {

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

}  // namespace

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

}  // namespace ringside
