#include "shard_world.h"

#include <algorithm>
#include <stdexcept>

#include "base/log.h"
#include "base/text.h"
#include "guard/check.h"
#include "guard/lookup.h"
#include "guard/ranked_rows.h"
#include "shard/shard_builder.h"

namespace keysieve {

class FakeServer::Table final : public Source {
 public:
  Table(FakeServer& server, const TableSpec& spec) : server_(server), spec_(spec) {}

  const KeyCodec& codec() const override { return codec_; }
  const std::string& schema() const override { return spec_.table; }
  const std::string& origin() const override { return spec_.table; }
  bool has_unique_keys() const override { return server_.unique_; }
  bool has_ranges() const override { return server_.unique_; }

  Result<ReadResult> Read(std::span<const Key> keys) override {
    server_.reads.push_back(spec_.table);
    KS_TRY(Reach());
    ReadResult result;
    for (const Key& key : keys) Add(std::stoi(key.spelling), result);
    return result;
  }

  Result<ReadResult> ReadRange(const std::optional<Key>& after, size_t limit) override {
    KS_TRY(Reach());
    ReadResult result;
    for (const auto& [key, row] : server_.tables[spec_.table]) {
      if ((!after || key > std::stoi(after->spelling)) && result.rows.size() < limit)
        Add(key, result);
    }
    return result;
  }

  Result<uint64_t> CountRows(const std::stop_token& /*stop*/) override {
    KS_TRY(Reach());
    return server_.tables[spec_.table].size();
  }

  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& /*stop*/) override {
    server_.scans.push_back(spec_.table);
    server_.meanwhile();
    KS_TRY(Reach());
    std::vector<Key> keys;
    for (const Rows& rows : {server_.tables[spec_.table], server_.prepared_[spec_.table]}) {
      for (const auto& [key, row] : rows) keys.push_back(KeyCodec::FromSigned(key));
    }
    visit(keys);
    server_.meanwhile();
    return keys.size();
  }

 private:
  Status Reach() const {
    if (server_.down) return Error{"the server is down"};
    return server_.tables.contains(spec_.table) ? Status() : Error{"there is no such table"};
  }

  void Add(int key, ReadResult& result) const {
    const Key stored = KeyCodec::FromSigned(key);
    if (std::ranges::count(server_.prepared_[spec_.table], key, &std::pair<int, int>::first) > 0)
      result.unsettled.push_back(stored.id);
    std::deque<std::string> texts;
    std::vector<RankedRow> rows;
    for (const auto& [its_key, row] : server_.tables[spec_.table]) {
      if (its_key != key || (!rows.empty() && !spec_.all_rows)) continue;
      rows.push_back(
          {texts.emplace_back(ByteWriter().Big(row, 4).bytes()), texts.emplace_back(Cat(row))});
    }
    if (rows.empty()) return;
    result.rows.push_back(
        {stored, server_.unique_ ? std::string(rows[0].json) : JoinRankedRows(rows)});
  }

  FakeServer& server_;
  const TableSpec spec_;
  const KeyCodec codec_{KeyType::kInteger};
};

void FakeServer::Create(const std::string& table) {
  tables[table];
  Alter(table);
}

void FakeServer::Drop(const std::string& table) {
  tables.erase(table);
  Alter(table);
}

void FakeServer::Insert(const std::string& table, int key, int row, bool prepared) {
  (prepared ? prepared_[table] : tables.at(table)).emplace(key, row);
  log_.push_back({table, Change{Change::Kind::kInsert, KeyCodec::FromSigned(key)}});
}

void FakeServer::CommitPrepared() {
  for (auto& [table, rows] : prepared_) {
    if (!rows.empty()) tables.at(table).merge(rows);
  }
}

void FakeServer::Erase(const std::string& table, int key, int row) {
  tables.at(table).erase({key, row});
  log_.push_back({table, Change{Change::Kind::kDelete, KeyCodec::FromSigned(key)}});
}

bool FakeServer::DeliverOne() {
  if (log_.empty() || down) return false;
  const auto [table, change] = std::move(log_.front());
  log_.pop_front();
  if (change) {
    if (sinks_.contains(table)) sinks_[table]->OnChanges({&*change, 1});
    return true;
  }
  if (const auto sink = sinks_.extract(table)) sink.mapped()->OnGap("the table was altered");
  if (watcher_ != nullptr) watcher_->OnTable(table);
  return true;
}

void FakeServer::LoseChanges() {
  log_.clear();
  if (watcher_ != nullptr) std::exchange(watcher_, nullptr)->OnGap("the log was purged");
  for (const auto& [table, sink] : std::exchange(sinks_, {})) sink->OnGap("the log was purged");
}

Result<std::shared_ptr<Source>> FakeServer::Follow(const TableSpec& spec, ChangeSink& sink) {
  KS_TRY(CatchUp({}));
  if (!tables.contains(spec.table)) return Error{"there is no such table"};
  sinks_[spec.table] = &sink;
  return std::shared_ptr<Source>(std::make_shared<Table>(*this, spec));
}

void FakeServer::Unfollow(ChangeSink& sink) {
  std::erase_if(sinks_, [&](const auto& entry) { return entry.second == &sink; });
  if (watcher_ == &sink) watcher_ = nullptr;
}

// The list can be ahead of the feed.
Result<std::vector<std::string>> FakeServer::WatchTables(std::span<const std::string> /*patterns*/,
                                                         std::span<const std::string> /*named*/,
                                                         TableWatcher& watcher) {
  if (down) return Error{"the server is down"};
  watcher_ = &watcher;
  std::vector<std::string> names;
  names.reserve(tables.size());
  for (const auto& [name, rows] : tables) names.push_back(name);
  return names;
}

Status FakeServer::CatchUp(Duration /*timeout*/) {
  if (down) return Error{"the server is down"};
  while (DeliverOne()) {
  }
  return {};
}

ShardWorld::ShardWorld(GuardOptions options, bool unique)
    : a(clock, unique),
      b(clock, unique),
      made([&] {
        options.table.key = {"id"};
        options.tables = {"*"};
        options.databases = {"a", "b"};
        const std::array<ShardHost, 2> hosts = {
            {{"a", a.server, a.fence, a.budget}, {"b", b.server, b.fence, b.budget}}};
        return ShardRouter::NewGuard(options, hosts, clock, memory, nullptr);
      }()),
      rebuilder(guard, std::make_unique<ShardBuilder>(made.router.shards(), ""), {}) {
  SetLogLevel(LogLevel::kError);
  for (Host* host : {&a, &b}) host->server.tables = {{"t0", {}}, {"t1", {}}};
  if (!rebuilder.Attach().ok()) throw std::logic_error("cannot attach");
}

ShardWorld::~ShardWorld() {
  a.fence.Close();
  b.fence.Close();
  made.router.StopParking();
}

std::shared_ptr<Asked> ShardWorld::Ask(int key, Way way) {
  const auto lookup = std::make_shared<Lookup>(made.guard, executor);
  if (way == Way::kFreshLookup) lookup->RequireFresh();
  std::shared_ptr<Request> request = lookup;
  if (way == Way::kCheck) request = std::make_shared<Check>(made.guard, executor);
  if (!request->AddKey(Cat(key)).ok()) throw std::logic_error("a key is malformed");
  request->Start();
  return std::make_shared<Asked>(Asked{request});
}

std::optional<FinishedRead> ShardWorld::StartRead(Host& host) {
  Flights batch = host.budget.TryTake();
  if (batch.empty()) return std::nullopt;
  return ReadBatch(std::move(batch), clock);
}

void ShardWorld::Read(Host& host) {
  if (auto read = StartRead(host)) CompleteBatch(std::move(*read), host.budget);
}

void ShardWorld::SendFences() {
  a.fence.Send();
  b.fence.Send();
}

void ShardWorld::Follow() {
  for (ShardGroup& group : made.router.shards().groups()) std::ignore = group.Follow(false, {});
  made.router.ResumeParked();
}

void ShardWorld::Finish(const Asked& asked) {
  RunUntilAnswered(asked, executor, clock, [this] {
    Read(a);
    Read(b);
    SendFences();
    Follow();
  });
}

Answer ShardWorld::Get(int key, Way way) {
  const auto asked = Ask(key, way);
  Finish(*asked);
  return asked->answers()[0];
}

}  // namespace keysieve
