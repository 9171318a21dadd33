#include "db/sqlite/file_stamp.h"

#include <sys/stat.h>

#include <cerrno>

#include "base/text.h"

namespace keysieve::sqlite {

using namespace std::chrono_literals;

Result<FileStamp> FileStamp::Of(const std::string& path) {
  const Duration now = SystemClock().WallNow().time_since_epoch();
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) {
    return Error{Cat("cannot open the SQLite file ", path, ": ", ErrnoText(errno))};
  }
  const Duration changed_at =
      std::chrono::seconds(info.st_ctim.tv_sec) + Duration(info.st_ctim.tv_nsec);
  const Duration tick = info.st_ctim.tv_nsec == 0 ? 2000ms : 50ms;
  return FileStamp{{info.st_dev, info.st_ino}, info.st_size, changed_at, now - changed_at > tick};
}

bool IsEmptyOrMissing(const std::string& wal_path) {
  struct stat info{};
  return stat(wal_path.c_str(), &info) == 0 ? info.st_size == 0 : errno == ENOENT;
}

}  // namespace keysieve::sqlite
