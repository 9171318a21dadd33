#include "gate/miss_allowance.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/hash.h"
#include "base/random.h"
#include "gate/client_name.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBucket = 10s;
constexpr int kManyMisses = 50;
constexpr float kHalfLifeInSeconds = 30;
constexpr Duration kPageLife = 10min;
constexpr size_t kMostNames = 16;

// A word of the tables, which are zeroed pages.
class Word {
 public:
  uint64_t Get() { return std::atomic_ref(value_).load(std::memory_order_relaxed); }
  void Set(uint64_t value) { std::atomic_ref(value_).store(value, std::memory_order_relaxed); }

 private:
  uint64_t value_;
};

// A time that may be the start of the clock.
class Stamp {
 public:
  TimePoint Get() { return TimePoint(Duration(word_.Get())); }
  void Set(TimePoint time) { word_.Set(time.time_since_epoch().count()); }
  // Seldom writes, since other cores read it.
  void Renew(TimePoint now) {
    if (now - Get() > 1s) Set(now);
  }
  bool IsWithin(Duration age, TimePoint now) { return word_.Get() != 0 && now - Get() < age; }

 private:
  Word word_;
};

// How long it would take to work off the events so far, at one an interval.
class Backlog {
 public:
  Duration At(TimePoint now) { return std::max(ends_.Get() - now, Duration()); }
  void Clear() { ends_.Set({}); }
  // At the height of a flood it only reads.
  void Add(Duration interval, Duration most, TimePoint now) {
    if (const Duration length = At(now); length < most) ends_.Set(now + length + interval);
  }

 private:
  Stamp ends_;
};

uint64_t Second(TimePoint now) { return now.time_since_epoch() / 1s; }

Pages NewPages(size_t bytes) {
  auto pages = Pages::Allocate(bytes);
  if (!pages.ok()) throw std::bad_alloc();
  return std::move(*pages);
}

}  // namespace

struct MissAllowance::Slot {
  // It decays smoothly, so that no client gets under the limit by a step.
  float Misses(TimePoint now) {
    const uint64_t both = count.Get();
    const auto then = std::bit_cast<float>(static_cast<uint32_t>(both));
    const uint64_t age = Second(now) - std::min(Second(now), both >> 32);
    return age == 0 ? then : then * std::exp2(-static_cast<float>(age) / kHalfLifeInSeconds);
  }
  void SetMisses(float misses, TimePoint now) {
    count.Set(Second(now) << 32 | std::bit_cast<uint32_t>(misses));
  }

  Word id;
  Word count;  // The second of the last miss, and the misses then.
  Backlog backlog;
  Stamp named;
  Stamp passed;  // With a key that may exist.
};

struct MissAllowance::Tables {
  struct Page {
    Word id;
    Stamp asked;
  };

  Backlog taken;   // From the bucket.
  Backlog misses;  // All of them.
  Backlog of_slow_clients;
  alignas(64) Backlog passes;
  alignas(64) std::array<std::array<Slot, 16>, 256> clients;
  std::array<Page, 4096> pages;
};

MissAllowance::MissAllowance(double misses_a_second)
    : rate_(misses_a_second), seed_(RandomSeed()), pages_(NewPages(sizeof(Tables))) {}

MissAllowance::Tables& MissAllowance::tables() const {
  return *reinterpret_cast<Tables*>(pages_.words());
}

void MissAllowance::SetRate(double misses_a_second) {
  if (rate_.exchange(misses_a_second) >= misses_a_second) return;
  for (Backlog* each : {&tables().taken, &tables().misses, &tables().of_slow_clients})
    each->Clear();
}

// Without an allowance, a flood is still told by the default one.
Duration MissAllowance::interval() const {
  const double rate = rate_;
  return rate > 0 ? Duration(static_cast<int64_t>(1e9 / rate)) : 100ms;
}

uint64_t MissAllowance::IdOf(Client client) const { return Hash(ClientKey(client), seed_) | 1; }

MissAllowance::Slot* MissAllowance::Find(uint64_t id) const {
  auto& ways = tables().clients[(id >> 1) % tables().clients.size()];
  auto* slot = std::ranges::find(ways, id, [](Slot& each) { return each.id.Get(); });
  return slot == ways.end() ? nullptr : slot;
}

// A new client takes the place of the lightest, so a crowd of them cannot push a flooder out.
MissAllowance::Slot& MissAllowance::Count(Client client, TimePoint now) {
  const uint64_t id = IdOf(client);
  Slot* slot = Find(id);
  if (slot == nullptr) {
    auto& ways = tables().clients[(id >> 1) % tables().clients.size()];
    slot = std::ranges::min_element(ways, {}, [now](Slot& each) { return each.Misses(now); });
    slot->id.Set(id);
    slot->count.Set(0);
    slot->backlog.Clear();
    slot->named.Set({});
    slot->passed.Set({});
  }
  slot->SetMisses(slot->Misses(now) + 1, now);
  slot->backlog.Add(interval(), kManyMisses * interval() + kBucket, now);
  // Only now and then, as it takes a lock.
  if (slot->Misses(now) > kManyMisses && !slot->named.IsWithin(5s, now)) {
    slot->named.Set(now);
    Name(id, client, now);
  }
  return *slot;
}

void MissAllowance::Name(uint64_t id, Client client, TimePoint now) {
  const auto misses = [&](const auto& entry) {
    Slot* slot = Find(entry.first);
    return slot == nullptr ? 0.0F : slot->Misses(now);
  };
  const MutexLock lock(mutex_);
  if (std::ranges::any_of(names_, [id](const auto& entry) { return entry.first == id; })) return;
  names_.emplace_back(id, ClientName(client));
  if (names_.size() > kMostNames) names_.erase(std::ranges::min_element(names_, {}, misses));
}

bool MissAllowance::flooded(TimePoint now) const {
  return tables().misses.At(now) > std::max(kBucket / 2, interval());
}

bool MissAllowance::IsFast(Slot& slot, TimePoint now) const {
  return slot.backlog.At(now) > Duration(kManyMisses * interval());
}

bool MissAllowance::Stops(Slot& slot, TimePoint now) const {
  if (IsFast(slot, now)) return flooded(now);
  return slot.Misses(now) > kManyMisses && tables().of_slow_clients.At(now) > kBucket;
}

bool MissAllowance::Stops(Client client, TimePoint now) const {
  Slot* slot = client.empty() || !flooded(now) ? nullptr : Find(IdOf(client));
  return slot != nullptr && Stops(*slot, now);
}

bool MissAllowance::Allows(Client client, std::string_view page, TimePoint now) {
  Tables& all = tables();
  Slot* const slot = client.empty() ? nullptr : &Count(client, now);
  const bool fast = slot != nullptr && IsFast(*slot, now);
  const uint64_t page_id = page.empty() ? 0 : Hash(page, seed_);
  Tables::Page& known = all.pages[page_id % all.pages.size()];
  if (page_id != 0 && known.id.Get() == page_id && known.asked.IsWithin(kPageLife, now) &&
      rate_ > 0) {
    // A balancer that stands for many visitors asks for real rows too.
    const bool floods_it = fast && !slot->passed.IsWithin(1min, now);
    if (slot == nullptr || (!floods_it && !Stops(*slot, now))) {
      known.asked.Renew(now);
      return true;
    }
  }

  all.misses.Add(interval(), kBucket * 3 / 2, now);
  if (!fast) all.of_slow_clients.Add(interval(), kBucket * 3 / 2, now);
  if (rate_ == 0 || (slot != nullptr && Stops(*slot, now))) return false;
  if (all.taken.At(now) + interval() > kBucket) return false;
  all.taken.Add(interval(), kBucket, now);
  if (page_id != 0 && !fast && all.of_slow_clients.At(now) <= kBucket / 10 + interval()) {
    known.id.Set(page_id);
    known.asked.Set(now);
  }
  return true;
}

bool MissAllowance::NotePass(Client client, TimePoint now) {
  if (Slot* slot = client.empty() ? nullptr : Find(IdOf(client))) slot->passed.Renew(now);
  tables().passes.Add(interval() / 10, kBucket, now);
  return tables().passes.At(now) > kBucket / 2;
}

std::vector<MissAllowance::Flooder> MissAllowance::Flooders(TimePoint now) const {
  std::vector<Flooder> flooders;
  const MutexLock lock(mutex_);
  for (const auto& [id, name] : names_) {
    Slot* slot = Find(id);
    if (slot != nullptr && Stops(*slot, now))
      flooders.push_back({name, static_cast<uint64_t>(slot->Misses(now))});
  }
  std::ranges::sort(flooders, std::greater(), &Flooder::misses);
  return flooders;
}

}  // namespace keysieve
