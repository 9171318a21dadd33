#pragma once

#include <future>

#include "db/database.h"
#include "db/endpoint.h"
#include "db/table.h"

namespace keysieve {

// The Database that each database's folder extends with its own checks. `Client` is what its
// sources and its feed share, and has ListTables(patterns), Describe(spec), NewSource(table),
// NewFeed() and scanned_keys.
template <typename Client, typename Table>
class SqlDatabase : public Database {
 public:
  explicit SqlDatabase(const Endpoint& endpoint) : client_(endpoint) {}

  Findings Check(std::span<const TableSpec> specs, bool with_feed,
                 const OnOpened& on_opened) final {
    Findings findings;
    if (!findings.Require(CheckServer(findings))) return findings;
    std::vector<const TableSpec*> described;
    const auto describe_from = [this, specs](size_t first) {
      return DescribeMany(specs.subspan(first, std::min(kTablesAtOnce, specs.size() - first)));
    };
    std::vector<Result<Table>> tables;
    std::future<std::vector<Result<Table>>> next;  // Which is read while those are checked.
    for (size_t i = 0; i < specs.size(); ++i) {
      if (i % kTablesAtOnce == 0) {
        tables = next.valid() ? next.get() : describe_from(i);
        if (i + kTablesAtOnce < specs.size())
          next = std::async(std::launch::async, describe_from, i + kTablesAtOnce);
      }
      const Result<Table>& table = tables[i % kTablesAtOnce];
      if (!table.ok() && table.error().kind == Error::Kind::kLocked) {
        findings.Warn(table.error().message);
        continue;
      }
      if (!findings.Require(table.status())) continue;
      on_opened(i, client_.NewSource(*table));
      if (!table->bypass_reason.empty())
        findings.Warn("the filter is bypassed: " + table->bypass_reason);
      for (const std::string& warning : table->warnings) findings.Warn(warning);
      if (!with_feed) continue;
      if (!table->unfollowable.empty()) findings.Block(table->unfollowable);
      findings.Require(CheckFollowable(*table, findings));
      described.push_back(&specs[i]);
    }
    if (with_feed) findings.Require(CheckFeed(described, findings));
    return findings;
  }

  Result<std::vector<std::string>> ListTables(std::span<const std::string> patterns) final {
    return client_.ListTables(patterns);
  }

  Result<std::shared_ptr<Source>> Open(const TableSpec& spec) final {
    KS_ASSIGN(const Table table, client_.Describe(spec));
    return client_.NewSource(table);
  }

  std::unique_ptr<ChangeFeed> OpenFeed() final { return client_.NewFeed(); }

  uint64_t scanned_keys() const final { return client_.scanned_keys.Sum(); }

  bool IsPrepared(const TableSpec& spec) final {
    const Result<bool> prepared = FindPrepared(spec);
    return prepared.ok() && *prepared;
  }

 protected:
  // The steps of Check(). A failure is a blocker, and that of the first step ends the check.
  virtual Status CheckServer(Findings& findings) = 0;
  virtual std::vector<Result<Table>> DescribeMany(std::span<const TableSpec> specs) {
    std::vector<Result<Table>> tables;
    for (const TableSpec& spec : specs) tables.push_back(client_.Describe(spec));
    return tables;
  }
  virtual Status CheckFollowable(const Table& table, Findings& findings) = 0;
  virtual Status CheckFeed(std::span<const TableSpec* const> /*specs*/, Findings& /*findings*/) {
    return {};
  }

  virtual Result<bool> FindPrepared(const TableSpec& /*spec*/) { return true; }

  Client client_;
};

}  // namespace keysieve
