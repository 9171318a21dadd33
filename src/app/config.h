#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "guard/options.h"
#include "net/address.h"
#include "net/server.h"
#include "server/service.h"

namespace keysieve {

struct DatabaseConfig {
  std::string sqlite_path;
  bool follow_log = true;
  int connections = 8;
  int max_reads_per_second = 5000;
  Duration timeout = std::chrono::seconds(2);
  Duration fence_interval = std::chrono::milliseconds(1);
};

struct ListenConfig {
  Address http{"127.0.0.1", 8080};
  ServerOptions server;
  Tokens tokens;
};

struct CacheConfig {
  uint64_t row_bytes = 256 << 20;
  uint64_t null_bytes = 16 << 20;
};

struct Config {
  DatabaseConfig database;
  ListenConfig listen;
  CacheConfig cache;
  std::vector<GuardOptions> guards;
};

Result<Config> LoadConfig(const std::filesystem::path& file);
// `file` is named in errors, and relative paths start from its folder.
Result<Config> ParseConfig(std::string_view text, const std::filesystem::path& file);

}  // namespace keysieve
