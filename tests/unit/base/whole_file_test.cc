#include "base/whole_file.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "support/scratch_folder.h"

namespace ringside {
namespace {

Result<> replace_file(const std::string& path, std::string_view bytes) {
  WholeFile file = TRY(WholeFile::create(path));
  TRY(file.write(bytes));
  return file.commit();
}

TEST(WholeFile, AppearsOnlyAtCommitAndKeepsTheMode) {
  const ScratchFolder folder;
  ASSERT_TRUE(replace_file(folder / "a", "old"));
  ::chmod((folder / "a").c_str(), 0640);
  {
    auto abandoned = WholeFile::create(folder / "a");
    ASSERT_TRUE(abandoned->write("half"));
    EXPECT_EQ(*read_file(folder / "a"), "old");
  }
  EXPECT_EQ(folder.names(), std::vector<std::string>{"a"});
  ASSERT_TRUE(replace_file(folder / "a", "new"));
  EXPECT_EQ(*read_file(folder / "a"), "new");
  struct stat status {};
  ::stat((folder / "a").c_str(), &status);
  EXPECT_EQ(status.st_mode & 0777, 0640U);
}

TEST(WholeFile, AFailedWriteLeavesNothing) {
  const ScratchFolder folder;
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{4, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  const Result<> result = replace_file(folder / "a", "more than four bytes");
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().code, EFBIG);
  EXPECT_TRUE(folder.names().empty());
}

TEST(WholeFile, FollowsALinkToAFileThatIsNotThereYet) {
  const ScratchFolder folder;
  ASSERT_EQ(::symlink("real", (folder / "link").c_str()), 0);
  ASSERT_TRUE(replace_file(folder / "link", "text"));
  EXPECT_EQ(*read_file(folder / "real"), "text");
}

TEST(WholeFile, WritesIntoAFifo) {
  const ScratchFolder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_TRUE(check_writable(folder / "pipe"));  // with no reader, an open would never return
  const Fd reader = open_file(folder / "pipe", O_RDONLY | O_NONBLOCK).take();
  ASSERT_TRUE(replace_file(folder / "pipe", "text"));
  EXPECT_EQ(*read_to_end(reader.get(), "pipe"), "text");
}

TEST(WholeFile, CheckingLeavesNothingAndNamesTheCause) {
  const ScratchFolder folder;
  EXPECT_TRUE(check_writable(folder / "a"));
  EXPECT_TRUE(folder.names().empty());
  EXPECT_EQ(check_writable(folder / "missing/a").error().code, ENOENT);
  EXPECT_EQ(check_writable(folder / ".").error().code, EISDIR);
  EXPECT_EQ(check_writable(folder / std::string(300, 'a')).error().code, ENAMETOOLONG);
}

}  // namespace
}  // namespace ringside
