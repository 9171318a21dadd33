#include "cache/sieve_cache.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <list>
#include <thread>

#include "base/mutex.h"
#include "filter/mix.h"
#include "key/id_hash.h"

namespace keysieve {
namespace {

struct Name {
  SieveCache::Space space;
  std::string_view id;
  size_t hash;

  bool operator==(const Name& other) const { return space == other.space && id == other.id; }
};

Name NameOf(SieveCache::Space space, std::string_view id) {
  return {space, id, Mix(IdHash()(id) + space)};
}

struct NameHash {
  using is_avalanching = void;
  size_t operator()(const Name& name) const { return name.hash; }
};

struct Entry {
  SieveCache::Space space;
  std::string id;
  SharedText value;
  TimePoint expires;
  bool visited = false;

  uint64_t bytes() const {
    constexpr uint64_t kNodeAndSlot = 192;  // With the index as empty as it gets after growing.
    constexpr uint64_t kSharedString = 80;
    return kNodeAndSlot + id.size() + (value ? kSharedString + value->capacity() : 0);
  }
};

}  // namespace

class SieveCache::Shard {
 public:
  explicit Shard(std::atomic<uint64_t>& bytes) : bytes_(bytes) {}

  std::optional<SharedText> Get(const Name& name, TimePoint now) {
    const MutexLock lock(mutex_);
    const auto found = index_.find(name);
    if (found == index_.end()) return std::nullopt;
    if (found->second->expires <= now) {
      Remove(found->second);
      return std::nullopt;
    }
    found->second->visited = true;
    return found->second->value;
  }

  // The entry's bytes must have been counted.
  void Put(const Name& name, Entry entry) {
    const MutexLock lock(mutex_);
    if (const auto old = index_.find(name); old != index_.end()) Remove(old->second);
    const auto added = entries_.insert(entries_.end(), std::move(entry));
    index_.emplace(Name{name.space, added->id, name.hash}, added);
  }

  void Erase(const Name& name) {
    const MutexLock lock(mutex_);
    if (const auto found = index_.find(name); found != index_.end()) Remove(found->second);
  }

  // The hand moves from old to new, and spares once each entry that was hit since it last passed.
  bool EvictOne() {
    const MutexLock lock(mutex_);
    if (entries_.empty()) return false;
    for (;; ++hand_) {
      if (hand_ == entries_.end()) hand_ = entries_.begin();
      if (!std::exchange(hand_->visited, false)) break;
    }
    Remove(hand_);
    return true;
  }

 private:
  using Position = std::list<Entry>::iterator;

  void Remove(Position entry) REQUIRES(mutex_) {
    if (hand_ == entry) ++hand_;
    bytes_ -= entry->bytes();
    index_.erase(NameOf(entry->space, entry->id));
    entries_.erase(entry);
  }

  std::atomic<uint64_t>& bytes_;
  Mutex mutex_;
  std::list<Entry> entries_ GUARDED_BY(mutex_);  // Oldest first.
  Position hand_ GUARDED_BY(mutex_) = entries_.end();
  // Names point into entries_.
  boost::unordered_flat_map<Name, Position, NameHash> index_ GUARDED_BY(mutex_);
};

SieveCache::SieveCache(uint64_t limit_bytes) : limit_(limit_bytes) {
  const uint64_t wanted = std::max(8U, 4 * std::thread::hardware_concurrency());
  shards_.resize(std::clamp<uint64_t>(limit_bytes >> 20, 1, wanted));
  for (auto& shard : shards_) shard = std::make_unique<Shard>(bytes_);
}

SieveCache::~SieveCache() = default;

SieveCache::Space SieveCache::NewSpace() {
  static std::atomic<Space> last{0};
  return ++last;
}

// The index uses a hash's lowest and highest bits.
size_t SieveCache::ShardOf(size_t hash) const {
  return static_cast<uint16_t>(hash >> 16) % shards_.size();
}

std::optional<SharedText> SieveCache::Get(Space space, std::string_view id, TimePoint now) {
  const Name name = NameOf(space, id);
  return shards_[ShardOf(name.hash)]->Get(name, now);
}

void SieveCache::Put(Space space, std::string_view id, SharedText value, TimePoint expires) {
  const Name name = NameOf(space, id);
  const size_t home = ShardOf(name.hash);
  Entry entry{space, std::string(id), std::move(value), expires};
  shards_[home]->Erase(name);
  if (entry.bytes() > limit_ / std::min<size_t>(shards_.size(), 8)) return;
  bytes_ += entry.bytes();
  for (size_t i = home; bytes_ > limit_ && i < home + shards_.size();) {
    if (!shards_[i % shards_.size()]->EvictOne()) ++i;
  }
  shards_[home]->Put(name, std::move(entry));
}

void SieveCache::Erase(Space space, std::string_view id) {
  const Name name = NameOf(space, id);
  shards_[ShardOf(name.hash)]->Erase(name);
}

}  // namespace keysieve
