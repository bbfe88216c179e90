#pragma once

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <string>

#include "base/file.h"

namespace ringside {

// The path of a program from tests/programs/stacks, which is built below the test's own folder.
inline std::string stack_program(const std::string& name) {
  char* self = ::realpath("/proc/self/exe", nullptr);
  const std::string path = self;
  std::free(self);
  return path.substr(0, path.rfind('/')) + "/programs/stacks/" + name;
}

inline std::string bytes_of_program(const std::string& name) {
  std::string bytes = read_file(stack_program(name)).value_or("");
  EXPECT_FALSE(bytes.empty()) << name;
  return bytes;
}

// A folder for one test's files.
class ScratchFolder {
 public:
  ScratchFolder() { EXPECT_NE(::mkdtemp(path_.data()), nullptr); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { EXPECT_EQ(std::system(("rm -rf " + path_).c_str()), 0); }

  const std::string& path() const { return path_; }

  // Makes the folders that lead to `name`, and gives its path.
  std::string place(const std::string& name) const {
    for (size_t slash = 0; (slash = name.find('/', slash + 1)) != name.npos;) {
      ::mkdir((path_ + "/" + name.substr(0, slash)).c_str(), 0755);
    }
    return path_ + "/" + name;
  }

  // An existing file is overwritten in place.
  std::string write(const std::string& name, std::string_view bytes) const {
    std::string path = place(name);
    const Fd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755));
    EXPECT_TRUE(write_all(fd.get(), bytes, path).ok());
    return path;
  }

 private:
  std::string path_ = "/tmp/ringside-test-XXXXXX";
};

}  // namespace ringside
