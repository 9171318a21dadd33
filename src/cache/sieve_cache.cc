#include "cache/sieve_cache.h"

#include <algorithm>
#include <bit>
#include <boost/unordered/unordered_flat_set.hpp>
#include <thread>

#include "base/mutex.h"
#include "filter/mix.h"
#include "key/id_hash.h"

namespace keysieve {
namespace {

constexpr size_t kMaxIdBytes = UINT16_MAX;

struct Name {
  Name(SieveCache::Space in, std::string_view of)
      : space(in), id(of), hash(Mix(IdHash()(of) + in)) {}

  SieveCache::Space space;
  std::string_view id;
  size_t hash;
};

// One block of memory: this, then the id, then the value.
struct Entry {
  static Entry* Create(const Name& name, std::string_view value, TimePoint expires) {
    auto* entry = new (::operator new(sizeof(Entry) + name.id.size() + value.size()))
        Entry{.owner = {.size = static_cast<uint32_t>(value.size())},
              .expires = expires,
              .space = name.space & ((uint64_t{1} << 47) - 1),
              .id_size = static_cast<uint16_t>(name.id.size())};
    char* const rest = reinterpret_cast<char*>(entry + 1);
    value.copy(rest + name.id.copy(rest, name.id.size()), value.size());
    return entry;
  }

  std::string_view id() const { return {reinterpret_cast<const char*>(this + 1), id_size}; }
  std::string_view value() const { return {id().data() + id_size, owner.size}; }
  Name name() const { return {space, id()}; }
  uint64_t bytes() const { return SieveCache::BytesFor(id(), value()); }

  SharedText::Owner owner;
  Entry* older = this;
  Entry* newer = this;
  TimePoint expires;
  uint64_t space : 47 = 0;
  uint64_t visited : 1 = 0;
  uint64_t id_size : 16 = 0;
};

struct ByName {
  using is_transparent = void;
  using is_avalanching = void;

  size_t operator()(const Name& name) const { return name.hash; }
  size_t operator()(const Entry* entry) const { return entry->name().hash; }

  bool operator()(const Entry* one, const Entry* other) const { return one == other; }
  bool operator()(const Name& name, const Entry* entry) const {
    return name.space == entry->space && name.id == entry->id();
  }
  bool operator()(const Entry* entry, const Name& name) const { return (*this)(name, entry); }
};

}  // namespace

class SieveCache::Shard {
 public:
  explicit Shard(SieveCache& cache) : cache_(cache) {}
  ~Shard() {
    for (Entry* entry : index_) entry->owner.Release();
  }

  std::optional<SharedText> Get(const Name& name, TimePoint now) {
    const MutexLock lock(mutex_);
    const auto found = index_.find(name);
    if (found == index_.end()) return std::nullopt;
    Entry* const entry = *found;
    if (entry->expires <= now) {
      Remove(entry);
      return std::nullopt;
    }
    entry->visited = 1;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the owner has the size.
    return SharedText(&entry->owner, entry->value().data());
  }

  // The entry's bytes must have been counted.
  void Put(const Name& name, Entry* entry) {
    const MutexLock lock(mutex_);
    if (const auto old = index_.find(name); old != index_.end()) Remove(*old);
    if (auto* count = cache_.CountOf(name.hash)) ++*count;
    entry->newer = &ends_;
    entry->older = std::exchange(ends_.older, entry);
    entry->older->newer = entry;
    index_.insert(entry);
  }

  bool Erase(const Name& name) {
    const MutexLock lock(mutex_);
    const auto found = index_.find(name);
    if (found == index_.end()) return false;
    const bool was_hit = (*found)->visited != 0;
    Remove(*found);
    return was_hit;
  }

  // The hand moves from old to new, and spares once each entry that was hit since it last passed.
  bool EvictOne() {
    const MutexLock lock(mutex_);
    if (index_.empty()) return false;
    for (; hand_ == &ends_ || hand_->visited != 0; hand_ = hand_->newer) hand_->visited = 0;
    Remove(hand_);
    return true;
  }

  // In pieces, so that no lookup waits for long. One thread at a time may call this.
  void RemoveIf(const std::function<bool(const Entry&)>& unwanted) {
    MutexLock lock(mutex_);
    broom_ = ends_.newer;
    for (size_t left = index_.size(); left > 0 && broom_ != &ends_; --left) {
      Entry* const entry = std::exchange(broom_, broom_->newer);
      if (unwanted(*entry)) Remove(entry);
      if (left % 1024 != 0) continue;
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    }
  }

 private:
  void Remove(Entry* entry) REQUIRES(mutex_) {
    if (hand_ == entry) hand_ = entry->newer;
    if (broom_ == entry) broom_ = entry->newer;
    entry->older->newer = entry->newer;
    entry->newer->older = entry->older;
    cache_.bytes_ -= entry->bytes();
    if (!cache_.counts_.empty()) --*cache_.CountOf(entry->name().hash);
    index_.erase(entry);
    entry->owner.Release();
  }

  SieveCache& cache_;
  Mutex mutex_;
  Entry ends_ GUARDED_BY(mutex_);  // Closes the ring: newer than the newest, older than the oldest.
  Entry* hand_ GUARDED_BY(mutex_) = &ends_;
  Entry* broom_ GUARDED_BY(mutex_) = &ends_;
  boost::unordered_flat_set<Entry*, ByName, ByName> index_ GUARDED_BY(mutex_);
};

SieveCache::SieveCache(uint64_t limit_bytes, Usually usually)
    : limit_(limit_bytes),
      counts_(usually == Usually::kHit
                  ? 0
                  : std::bit_ceil(std::clamp<uint64_t>(limit_bytes / 64, 64, 1 << 24))) {
  const uint64_t wanted = std::max(8U, 4 * std::thread::hardware_concurrency());
  shards_.resize(std::clamp<uint64_t>(limit_bytes >> 20, 1, wanted));
  for (auto& shard : shards_) shard = std::make_unique<Shard>(*this);
}

SieveCache::~SieveCache() = default;

SieveCache::Space SieveCache::NewSpace() {
  static std::atomic<Space> last{0};
  return ++last;
}

uint64_t SieveCache::BytesFor(std::string_view id, std::string_view value) {
  constexpr uint64_t kSlot = 19;  // With the index as empty as it gets after growing.
  // malloc adds 8 bytes, and rounds up to 16.
  return (sizeof(Entry) + id.size() + value.size() + 8 + 15) / 16 * 16 + kSlot;
}

// The index uses a hash's lowest and highest bits.
size_t SieveCache::ShardOf(size_t hash) const {
  return static_cast<uint16_t>(hash >> 16) % shards_.size();
}

std::atomic<uint8_t>* SieveCache::CountOf(size_t hash) {
  return counts_.empty() ? nullptr : &counts_[hash >> 24 & (counts_.size() - 1)];
}

std::optional<SharedText> SieveCache::Get(Space space, std::string_view id, TimePoint now) {
  const Name name(space, id);
  if (const auto* count = CountOf(name.hash); count != nullptr && *count == 0) return std::nullopt;
  return shards_[ShardOf(name.hash)]->Get(name, now);
}

void SieveCache::Put(Space space, std::string_view id, std::string_view value, TimePoint expires) {
  const Name name(space, id);
  const size_t home = ShardOf(name.hash);
  const uint64_t bytes = BytesFor(id, value);
  shards_[home]->Erase(name);
  if (bytes > limit_ / std::min<size_t>(shards_.size(), 8) || id.size() > kMaxIdBytes) return;
  bytes_ += bytes;
  for (size_t i = home; bytes_ > limit_ && i < home + shards_.size();) {
    if (!shards_[i % shards_.size()]->EvictOne()) ++i;
  }
  shards_[home]->Put(name, Entry::Create(name, value, expires));
}

bool SieveCache::Erase(Space space, std::string_view id) {
  const Name name(space, id);
  return shards_[ShardOf(name.hash)]->Erase(name);
}

SieveCache::Census SieveCache::Sweep(Space space, const std::function<bool(Space)>& in_use,
                                     TimePoint now) {
  const MutexLock lock(sweeping_);
  Census census;
  for (const auto& shard : shards_) {
    shard->RemoveIf([&](const Entry& entry) {
      if (entry.expires <= now) return true;
      if (entry.space != space) return !in_use(entry.space);
      ++census.entries;
      census.hit += entry.visited;
      census.bytes += entry.bytes();
      return false;
    });
  }
  return census;
}

}  // namespace keysieve
