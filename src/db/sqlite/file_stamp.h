#pragma once

#include <sys/types.h>

#include <string>
#include <utility>

#include "base/clock.h"
#include "base/result.h"

namespace keysieve::sqlite {

using FileId = std::pair<dev_t, ino_t>;

// Tells whether a file has been written to or replaced. It does not open the file, since closing
// that descriptor would release all of SQLite's locks in this process.
struct FileStamp {
  static Result<FileStamp> Of(const std::string& path);

  bool operator==(const FileStamp&) const = default;

  FileId id;
  off_t size = 0;
  Duration changed_at{0};
  // Whether any later write changes the stamp. The clock of a file system is coarse.
  bool settled = false;
};

// Whether no commit can be waiting in that write-ahead log.
bool IsEmptyOrMissing(const std::string& wal_path);

}  // namespace keysieve::sqlite
