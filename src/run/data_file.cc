#include "run/data_file.h"

#include <sys/stat.h>

#include <tuple>

#include "base/file.h"

namespace ringside {

void DataFile::flush() {
  if (!failure_) {
    if (Result<> written = write_buffer(); !written.ok()) failure_ = written.take_error();
  }
  buffer().clear();
}

Result<> DataFile::write_buffer() {
  if (!fd_.valid()) {
    keep_as_old(path_);
    fd_ = TRY(open_file(path_, O_WRONLY | O_CREAT | O_TRUNC, AT_FDCWD, is_private_ ? 0600 : 0666));
    // A link can lead to a file that was there already.
    struct stat status {};
    if (is_private_ && ::fstat(fd_.get(), &status) == 0 && S_ISREG(status.st_mode)) {
      ::fchmod(fd_.get(), 0600);
    }
  }
  const off_t whole = ::lseek(fd_.get(), 0, SEEK_CUR);
  Result<> written = write_all(fd_.get(), buffer().view(), path_);
  if (!written.ok() && whole >= 0) std::ignore = ::ftruncate(fd_.get(), whole);
  return written;
}

}  // namespace ringside
