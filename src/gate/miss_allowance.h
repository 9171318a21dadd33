#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "filter/pages.h"

namespace keysieve {

// Decides which of a guard's misses the gate leaves to the application. All draw on one bucket,
// which holds ten seconds' worth. While they come faster than it fills, clients are stopped first:
//   1. those that alone send more than the allowance;
//   2. if the rest still flood, all that have sent many of late.
// Only then, because behind a CDN or a NAT many visitors look like one.
//
// Its memory is fixed. Thread-safe, with no lock on the way of a request: a race can lose a count.
class MissAllowance {
 public:
  // An address, or any other name. Empty if it is not known.
  using Client = std::string_view;

  struct Flooder {
    std::string client;
    uint64_t misses;  // A count that halves every 30 seconds.
  };

  explicit MissAllowance(double misses_a_second);

  double rate() const { return rate_; }
  // A higher one ends a flood, until the misses outrun that too.
  void SetRate(double misses_a_second);

  // Counts a miss. A `page` names a URL that may be a page of the site and only look like a key.
  // Once that has been allowed in calm times, it counts against its clients only.
  bool Allows(Client client, std::string_view page, TimePoint now);
  // Counts a request for a key that may exist. Returns whether those come so fast that some may be
  // a flood which the filter does not see.
  bool NotePass(Client client, TimePoint now);

  bool flooded(TimePoint now) const;
  bool Stops(Client client, TimePoint now) const;
  // The heaviest of the clients that are stopped now, the heaviest first.
  std::vector<Flooder> Flooders(TimePoint now) const;

 private:
  struct Slot;
  struct Tables;

  // The time between two misses at the allowed rate.
  Duration interval() const;
  Tables& tables() const;
  uint64_t IdOf(Client client) const;
  Slot* Find(uint64_t id) const;
  Slot& Count(Client client, TimePoint now);
  bool IsFast(Slot& slot, TimePoint now) const;
  bool Stops(Slot& slot, TimePoint now) const;
  void Name(uint64_t id, Client client, TimePoint now);

  std::atomic<double> rate_;
  const uint64_t seed_;  // Secret, because clients choose their addresses.
  const Pages pages_;    // Which take no memory until they are used.

  mutable Mutex mutex_;
  std::vector<std::pair<uint64_t, std::string>> names_ GUARDED_BY(mutex_);  // By id.
};

}  // namespace keysieve
