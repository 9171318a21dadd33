#include "shard/shard_builder.h"

#include <malloc.h>

#include <algorithm>

#include "base/text.h"
#include "shard/sharded_source.h"

namespace keysieve {
namespace {

// The share of reads that should also go to a shard which lacks the key.
constexpr double kStrayReads = 0.02;

// Brings one shard's part of a snapshot up to date.
struct ReplayedShard final : ReplaySink {
  using ReplaySink::ReplaySink;
  void OnChanges(std::span<const Change> changes) override {
    ReplaySink::OnChanges(changes);
    for (const Change& change : changes) {
      const bool inserts = change.kind == Change::Kind::kInsert;
      if (inserts && table.keys.added) table.keys.added->Add({&change.key, 1});
      if (change.counted && change.kind != Change::Kind::kUpdate) net_rows += inserts ? 1 : -1;
    }
  }

  std::shared_ptr<Shard> shard;
  Shard::Scan scan;
  ShardFile::Table table;
  int64_t net_rows = 0;
};

// As inserts, the keys reach the guard's mirrors too.
void AddAsInserts(std::span<const Key> keys, Trust& trust) {
  std::vector<Change> changes;
  changes.reserve(keys.size());
  for (const Key& key : keys) changes.push_back({Change::Kind::kInsert, key, /*counted=*/false});
  trust.OnChanges(changes);
}

// Of each shard whose range has no number in common with another's.
void DropNeedlessKeys(const Layout& layout) {
  for (const Layout::Entry& entry : layout.entries) {
    const auto overlaps = [&](const Layout::Entry& other) {
      return &other != &entry && entry.keys.range.MayOverlap(other.keys.range);
    };
    if (entry.keys.scanned && std::ranges::none_of(layout.entries, overlaps))
      entry.shard->DropScannedKeys();
  }
}

}  // namespace

Status ShardBuilder::Follow(bool renew, const std::stop_token& stop) {
  shards_.ReconsiderKey();
  return shards_.ForEachGroup([&](ShardGroup& group) -> Status {
    KS_TRY(group.Follow(renew, stop));
    // For the gaps that the feed has reported meanwhile.
    return group.Follow(/*renew=*/false, stop);
  });
}

// One shard is enough to tell the guard's kind of key.
Status ShardBuilder::Attach() {
  const Status followed = Follow(/*renew=*/false, {});
  if (trust_.view()->source) return {};
  return followed.ok() ? Error{"no table matches its tables"} : followed;
}

Status ShardBuilder::Build(const BuildPlan& plan) {
  const Status followed = Follow(plan.whole, plan.stop);
  std::vector<Layout::Entry> entries = shards_.layout()->entries;
  // Second, so that it has the source that those are followed for.
  const auto view = trust_.view();
  const bool whole = plan.whole || !view->generation;
  Pass pass{.rate = kStrayReads / static_cast<double>(std::max<size_t>(entries.size(), 2))};
  std::erase_if(entries,
                [whole](const auto& each) { return !each.followed || (each.in_filter && !whole); });
  if (whole && entries.empty()) KS_TRY(followed);
  for (const Layout::Entry& entry : entries) {
    if (view->generation && !entry.in_filter)
      entry.shard->repaired_at = shards_.events().clock.Now();
  }

  if (whole) {
    KS_ASSIGN(auto key_set, plan.new_key_set(*view->source));
    pass.next = std::make_shared<Generation>(std::move(key_set));
    shards_.BeginUnlogged();
    trust_.BeginBuild(pass.next);
  }
  pass.has_filter = (whole ? pass.next : view->generation)->keys() != nullptr;
  const auto scan = [&](const Layout::Entry& entry, const std::stop_token& stop) {
    Status status = ScanShard(*entry.shard, pass, plan, stop);
    entry.shard->scan_failed = !status.ok();
    return status;
  };
  // Without these the old filter stays, so no other is scanned while they keep failing.
  const auto is_risky = [](const auto& each) { return each.in_filter && each.shard->scan_failed; };
  std::vector<Layout::Entry> risky;
  std::ranges::copy_if(entries, std::back_inserter(risky), is_risky);
  std::erase_if(entries, is_risky);
  Status scanned = ForEachInScanTurn(shards_, risky, scan, plan.stop);
  if (scanned.ok()) scanned = ForEachInScanTurn(shards_, entries, scan, plan.stop);
  if (whole) pass.next->FinishScan(pass.rows);
  const uint64_t generations = trust_.view()->generations;
  const auto lack = Finish(pass, plan.before_swap);
  if (trust_.view()->generations != generations) {
    shards_.EndOlderUnlogged();
    malloc_trim(0);  // Of many small pieces, which glibc would keep.
  }

  if (lack.ok() && !*lack) return {};
  KS_TRY(scanned);
  KS_TRY(followed);
  return lack.status();  // A gap that came meanwhile is no failure, and the next build sees to it.
}

bool ShardBuilder::HasNews() const {
  if (!trust_.view()->generation) return false;
  const TimePoint lately = shards_.events().clock.Now() - std::chrono::minutes(1);
  const auto layout = shards_.layout();
  return std::ranges::any_of(layout->entries, [lately](const Layout::Entry& entry) {
    return entry.followed && !entry.in_filter && entry.shard->repaired_at.load() < lately;
  });
}

Status ShardBuilder::ScanShard(Shard& shard, Pass& pass, const BuildPlan& plan,
                               const std::stop_token& stop) {
  const bool routes = pass.has_filter && shards_.options().table.indexed;
  if (const auto source = shard.state().source; routes && !pass.next && source) {
    KS_ASSIGN(shard.counted_rows, source->CountRows(stop));
  }
  ShardKeys keys;
  if (routes) {
    keys.scanned = std::make_shared<FilterChain>(shard.counted_rows, pass.rate);
    keys.added = std::make_shared<FilterChain>(shard.counted_rows / 16, pass.rate / 2);
  }
  const std::optional<Shard::Scan> scan = shard.BeginScan(keys.added);
  if (!scan) return {};

  const auto add = [&](std::span<const Key> found) {
    if (shard.gaps() != scan->gaps) return false;
    pass.next ? pass.next->AddScanned(found) : AddAsInserts(found, trust_);
    const double share = static_cast<double>(found.size()) / scan->source->scan_passes();
    plan.on_scanned(static_cast<uint64_t>(pass.keys += share));
    if (routes) keys.scanned->Add(found);
    for (const Key& key : found) keys.range.Add(DigestOf(key));
    return !stop.stop_requested();
  };
  const Result<uint64_t> rows = pass.has_filter ? scan->source->Scan(add, stop) : uint64_t{0};
  if (shard.gaps() != scan->gaps) return {};
  KS_TRY(rows);
  if (stop.stop_requested()) return Error{"stopped"};

  pass.rows += *rows;
  const bool filled = keys.range.IsFilledBy(*rows);
  shard.FinishScan(*scan, routes ? std::optional(std::move(keys)) : std::nullopt, *rows);
  if (filled) shard.DropScannedKeys();
  const MutexLock lock(pass.mutex);
  pass.scanned.emplace(shard.shared_from_this(), *scan);
  return {};
}

Result<std::optional<std::string>> ShardBuilder::Finish(Pass& pass,
                                                        const std::function<void()>& before_swap) {
  const MutexLock lock(pass.mutex);
  const uint64_t gaps = trust_.view()->gaps;  // A shard marks its gap before the guard does.
  ++shards_.events().version;
  const auto layout = shards_.layout();
  std::optional<std::string> lack = layout->unwatched;
  bool loses_a_shard = false;
  uint64_t rows = 0;
  for (const Layout::Entry& entry : layout->entries) {
    const auto scan = pass.scanned.find(entry.shard);
    const bool scanned = scan != pass.scanned.end() && scan->second.gaps == entry.shard->gaps();
    rows += entry.shard->rows();
    if (scanned || (entry.in_filter && !pass.next)) continue;
    loses_a_shard |= entry.in_filter;
    if (!lack)
      lack =
          Cat(entry.shard->name(), ": ", entry.shard->problem().value_or("it waits for its scan"));
  }
  if (pass.next && lack && (loses_a_shard || pass.scanned.empty())) {
    trust_.AbandonBuild();
    return Error{*lack};
  }

  if (!lack) DropNeedlessKeys(*layout);
  if (pass.next) before_swap();
  if (const auto counts = pass.next ? pass.next : trust_.view()->generation)
    counts->CorrectRows(rows);
  trust_.FinishShards(gaps, lack);
  for (const auto& [shard, scan] : pass.scanned) shard->MarkInFilter(scan);
  return lack;
}

// A database whose log cannot be replayed is left out, and scanned at the next start.
Result<std::string> ShardBuilder::Bookmark() {
  ShardFile file;
  Mutex mutex;
  const Status marked = shards_.ForEachGroup([&](ShardGroup& group) -> Status {
    ShardFile::Database database;
    KS_ASSIGN(database.bookmark, group.host().feed.Bookmark());
    for (const auto& shard : group.list().shards) {
      const Shard::State state = shard->state();
      if (state.in_filter)
        database.tables[shard->table()] = {state.source->schema(), shard->rows(), state.keys};
    }
    const MutexLock lock(mutex);
    file.databases[group.host().name] = std::move(database);
    return {};
  });
  if (file.databases.empty()) KS_TRY(marked);
  file.unlogged = shards_.unlogged();
  KS_ASSIGN(last_written_, file.Write(file_, last_written_));
  return last_written_;
}

Status ShardBuilder::Restore(const Load& load, const std::stop_token& stop) {
  std::ignore = Follow(/*renew=*/false, stop);  // What is not followed is scanned later.
  KS_ASSIGN(const Saved loaded, load());
  KS_ASSIGN(const ShardFile file, ShardFile::Read(file_, loaded.bookmark));
  for (const auto& chain : file.unlogged) shards_.BeginUnlogged(chain);
  Pass pass{.next = loaded.generation};
  trust_.BeginBuild(pass.next);
  const Status replayed = shards_.ForEachGroup([&](ShardGroup& group) {
    const auto saved = file.databases.find(group.host().name);
    return saved == file.databases.end() ? Status() : ReplayGroup(group, saved->second, pass, stop);
  });
  const auto lack = Finish(pass, [] {});
  return lack.ok() || replayed.ok() ? lack.status() : replayed;
}

Status ShardBuilder::ReplayGroup(ShardGroup& group, const ShardFile::Database& saved, Pass& pass,
                                 const std::stop_token& stop) {
  std::deque<ReplayedShard> replays;
  std::vector<Follower> followers;
  for (const auto& shard : group.list().shards) {
    const auto table = saved.tables.find(shard->table());
    if (table == saved.tables.end()) continue;
    const auto scan = shard->BeginScan(table->second.keys.added);
    if (!scan || scan->source->schema() != table->second.schema) continue;
    ReplayedShard& replay = replays.emplace_back(*pass.next);
    replay.shard = shard;
    replay.scan = *scan;
    replay.table = table->second;
    followers.push_back({shards_.options().ShardSpec(shard->table()), &replay});
  }
  if (followers.empty()) return {};
  KS_TRY(group.host().feed.Replay(followers, saved.bookmark, stop));

  Status first_gap;
  const MutexLock lock(pass.mutex);
  for (const ReplayedShard& replay : replays) {
    if (first_gap.ok()) first_gap = replay.gap;
    if (!replay.gap.ok()) continue;
    const auto& [schema, rows, keys] = replay.table;
    replay.shard->FinishScan(replay.scan, keys.added ? std::optional(keys) : std::nullopt,
                             rows + replay.net_rows);
    pass.scanned.emplace(replay.shard, replay.scan);
  }
  return first_gap;
}

}  // namespace keysieve
