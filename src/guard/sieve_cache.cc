#include "guard/sieve_cache.h"

#include <algorithm>
#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <list>
#include <mutex>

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
  explicit Shard(uint64_t limit) : limit_(limit) {}

  std::optional<SharedText> Get(const Name& name, TimePoint now) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(name);
    if (found == index_.end()) return std::nullopt;
    if (found->second->expires <= now) {
      Remove(found->second);
      return std::nullopt;
    }
    found->second->visited = true;
    return found->second->value;
  }

  void Put(const Name& name, Entry entry) {
    const std::lock_guard lock(mutex_);
    if (const auto old = index_.find(name); old != index_.end()) Remove(old->second);
    if (entry.bytes() > limit_) return;
    bytes_ += entry.bytes();
    while (bytes_ > limit_) EvictOne();
    const auto added = entries_.insert(entries_.end(), std::move(entry));
    index_.emplace(Name{name.space, added->id, name.hash}, added);
  }

  void Erase(const Name& name) {
    const std::lock_guard lock(mutex_);
    if (const auto found = index_.find(name); found != index_.end()) Remove(found->second);
  }

  uint64_t bytes() {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

 private:
  using Position = std::list<Entry>::iterator;

  // The hand moves from old to new, and spares once each entry that was hit since it last passed.
  void EvictOne() {
    for (;; ++hand_) {
      if (hand_ == entries_.end()) hand_ = entries_.begin();
      if (!std::exchange(hand_->visited, false)) break;
    }
    Remove(hand_);
  }

  void Remove(Position entry) {
    if (hand_ == entry) ++hand_;
    bytes_ -= entry->bytes();
    index_.erase(NameOf(entry->space, entry->id));
    entries_.erase(entry);
  }

  const uint64_t limit_;
  std::mutex mutex_;          // Guards all below.
  std::list<Entry> entries_;  // Oldest first.
  Position hand_ = entries_.end();
  boost::unordered_flat_map<Name, Position, NameHash> index_;  // Names point into entries_.
  uint64_t bytes_ = 0;
};

SieveCache::SieveCache(uint64_t limit_bytes) {
  const uint64_t count = std::clamp<uint64_t>(limit_bytes >> 20, 1, 8);
  for (uint64_t i = 0; i < count; ++i) {
    shards_.push_back(std::make_unique<Shard>(limit_bytes / count));
  }
}

SieveCache::~SieveCache() = default;

SieveCache::Space SieveCache::NewSpace() {
  static std::atomic<Space> last{0};
  return ++last;
}

// The index uses a hash's lowest and highest bits.
SieveCache::Shard& SieveCache::ShardOf(size_t hash) const {
  return *shards_[static_cast<uint16_t>(hash >> 16) % shards_.size()];
}

std::optional<SharedText> SieveCache::Get(Space space, std::string_view id, TimePoint now) {
  const Name name = NameOf(space, id);
  return ShardOf(name.hash).Get(name, now);
}

void SieveCache::Put(Space space, std::string_view id, SharedText value, TimePoint expires) {
  const Name name = NameOf(space, id);
  ShardOf(name.hash).Put(name, {space, std::string(id), std::move(value), expires});
}

void SieveCache::Erase(Space space, std::string_view id) {
  const Name name = NameOf(space, id);
  ShardOf(name.hash).Erase(name);
}

uint64_t SieveCache::bytes() const {
  uint64_t total = 0;
  for (const auto& shard : shards_) total += shard->bytes();
  return total;
}

}  // namespace keysieve
