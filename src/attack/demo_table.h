#pragma once

#include <atomic>
#include <filesystem>
#include <unordered_map>

#include "db/sqlite/connection.h"

namespace keysieve {

// The demo's coupons, in a temporary SQLite file, written as an application would: by plain SQL.
// Ids run from 1 without gaps.
class DemoTable {
 public:
  static Result<std::unique_ptr<DemoTable>> Create(int64_t rows);
  ~DemoTable();

  std::string path() const { return folder_ / "shop.db"; }

  // One thread at a time calls these.
  Status InsertOne();
  // Each row's id, with the row as SQLite itself writes it in JSON.
  Result<std::unordered_map<int64_t, std::string>> Rows();

  // The highest id whose commit has returned. Thread-safe.
  int64_t committed() const { return committed_; }

 private:
  explicit DemoTable(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const std::filesystem::path folder_;
  std::unique_ptr<sqlite::Connection> connection_;
  std::atomic<int64_t> committed_{0};
};

}  // namespace keysieve
