#include "db/postgres/invisible_commits.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::postgres {

Result<Snapshot> Snapshot::Parse(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, ':');
  const auto next = ParseNumber<uint64_t>(parts.size() == 3 ? parts[1] : "");
  if (!next) return Error{"the server's snapshot is not understood"};
  Snapshot snapshot;
  snapshot.next_ = static_cast<uint32_t>(*next);
  for (const std::string_view part : Split(parts[2], ',')) {
    if (const auto xid = ParseNumber<uint64_t>(part))
      snapshot.running_.insert(static_cast<uint32_t>(*xid));
  }
  return snapshot;
}

bool Snapshot::Sees(uint32_t xid) const {
  return static_cast<int32_t>(xid - next_) < 0 && !running_.contains(xid);
}

bool Snapshot::SeesAll(const Writers& writers) const {
  if (const auto& range = writers.range) {
    const auto within = [&](uint32_t xid) {
      return xid - range->first <= range->last - range->first;
    };
    if (!Sees(range->last) || std::ranges::any_of(running_, within)) return false;
  }
  return std::ranges::all_of(writers.xids, [this](uint32_t xid) { return Sees(xid); });
}

void InvisibleCommits::Begin(uint32_t xid) {
  constexpr size_t kMaxCommits = 32'768;
  const MutexLock lock(mutex_);
  if (all_.size() >= kMaxCommits) {
    Writers::Range range = range_.value_or(Writers::Range{xid, xid});
    for (const uint32_t each : all_) {
      if (static_cast<int32_t>(each - range.last) > 0) {
        range.last = each;
        // The server lets no transaction grow older than that.
        range.first = each - std::min<uint32_t>(each - range.first, INT32_MAX);
      } else if (range.last - each > range.last - range.first) {
        range.first = each;
      }
    }
    range_ = range;
    ForgetIds();
  }
  all_.insert(current_ = xid);
}

void InvisibleCommits::Touch(const Key& key) {
  constexpr size_t kMaxIds = 4096;
  const MutexLock lock(mutex_);
  if (key.exact && by_id_.size() < kMaxIds) {
    by_id_.emplace(key.id, current_);
  } else {
    touching_all_.insert(current_);
  }
}

void InvisibleCommits::TouchAllOfEach() {
  const MutexLock lock(mutex_);
  touching_all_ = all_;
}

void InvisibleCommits::RemoveSeenBy(const Snapshot& snapshot, uint64_t server) {
  const auto seen = [&](uint32_t xid) { return snapshot.Sees(xid); };
  const MutexLock lock(mutex_);
  if (server != server_) return;
  if (snapshot.SeesAll({.range = range_})) range_.reset();
  std::erase_if(all_, seen);
  std::erase_if(touching_all_, seen);
  std::erase_if(by_id_, [&](const auto& entry) { return seen(entry.second); });
}

void InvisibleCommits::Restart(uint64_t server) {
  const MutexLock lock(mutex_);
  server_ = server;
  range_.reset();
  ForgetIds();
}

void InvisibleCommits::ForgetIds() {
  all_.clear();
  touching_all_.clear();
  by_id_.clear();
}

Writers InvisibleCommits::All() const {
  const MutexLock lock(mutex_);
  return {{all_.begin(), all_.end()}, range_};
}

Writers InvisibleCommits::Touching(const Key& key) const {
  const MutexLock lock(mutex_);
  std::vector<uint32_t> xids(touching_all_.begin(), touching_all_.end());
  for (auto [entry, end] = by_id_.equal_range(key.id); entry != end; ++entry)
    xids.push_back(entry->second);
  return {std::move(xids), range_};
}

}  // namespace keysieve::postgres
