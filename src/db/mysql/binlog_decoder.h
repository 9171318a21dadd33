#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "db/mysql/binlog_rows.h"
#include "db/mysql/statement.h"

// The events of a binlog, which the feed and a replay decode for a Dispatcher.
namespace keysieve::mysql {

struct BinlogPosition {
  std::string file;
  uint64_t offset = 0;

  bool operator==(const BinlogPosition&) const = default;
  // Files are numbered, and their numbers outgrow their padding.
  bool operator<(const BinlogPosition& other) const {
    return std::tuple(file.size(), std::string_view(file), offset) <
           std::tuple(other.file.size(), std::string_view(other.file), other.offset);
  }
};

// A dump sends these while it waits at the end of the log.
bool IsHeartbeat(std::string_view event);
// Whether it is rows or their table map, with which no transaction ends.
bool IsOfRows(std::string_view event);

class BinlogListener {
 public:
  virtual ~BinlogListener() = default;
  virtual void OnRows(const RowsEvent& event) = 0;
  virtual void OnStatement(const StatementEffect& effect) = 0;
  // Any table may have changed in ways that were not reported.
  virtual void OnGap(const std::string& reason) = 0;
};

// Decodes the events of a binlog dump from MySQL or MariaDB. It does no I/O. What it passes to its
// listener lasts only for the call.
class BinlogDecoder {
 public:
  BinlogDecoder(BinlogPosition start, BinlogListener& listener)
      : listener_(listener), position_(std::move(start)) {}

  // Takes one whole event. After an error, the position can no longer be relied on.
  Status Decode(std::string_view event);

  // A new dump starts at position(). The decoder fails unless that turns out to be a file of that
  // time.
  void ExpectResume(uint64_t file_time) {
    resuming_ = true;
    file_time_ = file_time;
  }

  // Everything before this has been reported.
  const BinlogPosition& position() const { return position_; }
  // When the current file was made, in seconds by the server's clock; 0 until that is known.
  uint64_t file_time() const { return file_time_; }
  bool resuming() const { return resuming_; }

 private:
  Status OnRotate(std::string_view event);
  Status OnFormatDescription(std::string_view event);
  Status OnBody(uint8_t type, ByteReader body, bool nested);
  Status OnQuery(ByteReader body, bool compressed);
  Status OnTableMap(ByteReader body);
  Status OnRows(uint8_t type, ByteReader body);
  Status OnCompressedTransaction(ByteReader body);

  BinlogListener& listener_;
  BinlogPosition position_;
  uint64_t file_time_ = 0;
  bool resuming_ = false;
  bool checksummed_ = false;
  bool mariadb_ = false;
  std::unordered_map<uint64_t, TableMap> tables_;  // Of the current statement, by id.
};

}  // namespace keysieve::mysql
