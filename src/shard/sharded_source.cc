#include "shard/sharded_source.h"

#include <algorithm>

#include "base/event.h"
#include "base/text.h"

namespace keysieve {
namespace {

class ShardedSource final : public Source {
 public:
  ShardedSource(ShardSet& shards, const Source& first, uint64_t key_signature)
      : shards_(shards),
        codec_(first.codec()),
        bypass_reason_(first.bypass_reason()),
        schema_(Cat("shards by ", Join(shards.options().table.key, ", "), " ", key_signature,
                    " WHERE ", shards.options().table.where)),
        origin_(Cat(Join(shards.options().tables, ", "), " in ",
                    Join(shards.options().databases, ", "))) {}

  const KeyCodec& codec() const override { return codec_; }
  const std::string& schema() const override { return schema_; }
  const std::string& origin() const override { return origin_; }
  std::string bypass_reason() const override { return bypass_reason_; }

  std::string row_error() const override {
    const auto layout = shards_.layout();
    for (const Layout::Entry& entry : layout->entries) {
      if (entry.source && !entry.source->row_error().empty()) return entry.source->row_error();
    }
    return {};
  }

  std::vector<NamedTable> TablesNamed(std::string_view name) const override {
    std::vector<NamedTable> tables;
    const auto layout = shards_.layout();
    for (const Layout::Entry& entry : layout->entries) {
      if (!entry.source || !entry.followed || !entry.in_filter) continue;
      std::ranges::move(entry.source->TablesNamed(name), std::back_inserter(tables));
    }
    return tables;
  }

  bool has_ranges() const override {
    return std::ranges::all_of(shards_.layout()->entries, [](const Layout::Entry& entry) {
      return !entry.source || entry.source->has_ranges();
    });
  }

  Result<ReadResult> Read(std::span<const Key> /*keys*/) override {
    return Error{"shards are read through their router"};
  }

  // A shard that cannot be counted is left out, since it cannot be scanned either.
  Result<uint64_t> CountRows(const std::stop_token& stop) override {
    std::atomic<uint64_t> sum = 0;
    const auto count = [&sum](const Layout::Entry& entry,
                              const std::stop_token& its_stop) -> Status {
      if (!entry.followed) return {};
      KS_ASSIGN(entry.shard->counted_rows, entry.source->CountRows(its_stop));
      sum += entry.shard->counted_rows;
      return {};
    };
    std::ignore = ForEachInScanTurn(shards_, shards_.layout()->entries, count, stop);
    return sum.load();
  }

  // It ends with a fence, so that a row which has moved past the scan has been reported.
  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& stop) override {
    const auto layout = shards_.layout();
    if (layout->unwatched) return Error{*layout->unwatched};
    std::atomic<uint64_t> sum = 0;
    std::atomic<bool> wanted = true;
    Mutex visiting;
    const auto visit_in_turn = [&](std::span<const Key> keys) {
      const MutexLock lock(visiting);
      return wanted = wanted && visit(keys);
    };
    const auto scan = [&](const Layout::Entry& entry, const std::stop_token& its_stop) -> Status {
      if (!wanted) return {};
      const Result<uint64_t> rows = entry.source->Scan(visit_in_turn, its_stop);
      if (rows.ok()) sum += *rows;
      return wanted ? rows.status() : Status();
    };
    KS_TRY(ForEachInScanTurn(shards_, layout->entries, scan, stop));
    if (!wanted) return Error{"the scan was ended early"};
    KS_TRY(AwaitFence(stop));
    return sum.load();
  }

 private:
  Status AwaitFence(const std::stop_token& stop) {
    const auto ended = std::make_shared<Event>();
    const TimePoint asked_at = shards_.events().clock.Now();
    shards_.fence().Await([ended](bool /*passed*/) { ended->Set(); });
    ended->Wait(std::chrono::hours(1), stop);
    if (shards_.fence().passed_at() > asked_at) return {};
    return Error{shards_.fence().fault().value_or("no fence has passed")};
  }

  ShardSet& shards_;
  const KeyCodec codec_;
  const std::string bypass_reason_;
  const std::string schema_;  // Snapshots store it. Each shard's own is kept with its keys.
  const std::string origin_;
};

}  // namespace

std::shared_ptr<Source> NewShardedSource(ShardSet& shards, const Source& first,
                                         uint64_t key_signature) {
  return std::make_shared<ShardedSource>(shards, first, key_signature);
}

Status ForEachInScanTurn(ShardSet& shards, std::span<const Layout::Entry> entries,
                         const ShardWork& work, const std::stop_token& stop) {
  return shards.ForEachGroup([&](ShardGroup& group) -> Status {
    const ShardHost& host = group.host();
    Status first;
    for (const Layout::Entry& entry : entries) {
      if (entry.group != &group) continue;
      const auto on_entry = std::bind_front(work, std::cref(entry));
      const Status done = host.scheduler == nullptr
                              ? on_entry(stop)
                              : host.scheduler->Run(Lane::kScan, on_entry, stop);
      if (stop.stop_requested()) return Error{"stopped"};
      if (done.ok()) continue;
      if (entry.shard->state().followed) entry.shard->SetProblem(done.error().message);
      if (first.ok())
        first = Error{Cat(entry.shard->name(), ": ", done.error().message), done.error().kind};
      if (host.fence.failing()) break;  // Each of the others would take its time to fail.
    }
    return first;
  });
}

}  // namespace keysieve
