#pragma once

#include <stop_token>
#include <string>

#include "db/mysql/binlog_decoder.h"
#include "db/mysql/client.h"

// Bookmarks in the binlog, from which the feed brings a snapshot up to date after a restart.
namespace keysieve::mysql {

// A place between two transactions, with what proves a binlog to be the same one.
struct BinlogBookmark {
  std::string server;
  BinlogPosition position;
  uint64_t file_time = 0;  // The file must have been seen to outlive this second.
  std::string unlogged_position;

  std::string Encode() const;
};

// ChangeFeed::Replay(), over a dump of its own.
Status ReplayBinlog(Client& client, const TableSpec& spec, const std::string& bookmark,
                    ChangeSink& sink, const std::stop_token& stop);

}  // namespace keysieve::mysql
