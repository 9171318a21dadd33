#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/allowance.h"
#include "base/executor.h"
#include "guard/guard.h"

namespace keysieve {

// One request's keys on their way through a guard. It must be owned by a shared_ptr, and is used
// only on its executor.
class Lookup : public std::enable_shared_from_this<Lookup> {
 public:
  enum class Kind {
    kRows,       // Found, absent or unavailable.
    kExistence,  // The same, without the rows.
    kCheck,      // Absent or maybe, from the filter alone.
  };

  using Done = std::function<void(std::shared_ptr<const Lookup>)>;

  // Notes the time of arrival: every key must have been received by now.
  // Rows that it reads count against `allowance`, if there is one, for as long as it lasts.
  Lookup(std::shared_ptr<Guard> guard, Kind kind, Executor& executor,
         std::shared_ptr<Allowance> allowance = nullptr);
  ~Lookup();

  void Reserve(size_t keys);
  // Fails if the key is too long or, unless this is a check, malformed.
  Status AddKey(std::string_view text);
  // Quicker. A check that is filled by this is read by may_exist(), not by answers().
  Status AddKeys(std::span<const std::string_view> texts);
  size_t size() const { return keys_.size() + integers_.size(); }

  // Returns true if all keys were answered at once. Otherwise the lookup goes on by itself, even
  // if its owner lets go, and calls what OnDone() was given.
  bool Start() { return Advance(); }
  void OnDone(Done done) { done_ = std::move(done); }

  // In the order of the keys.
  std::span<const Answer> answers() const { return answers_; }
  std::span<const uint8_t> may_exist() const { return may_exist_; }
  const Guard& guard() const { return *guard_; }

 private:
  bool Advance();
  bool AdvanceIntegers(const View& view, bool sound, bool fenced);
  std::optional<Answer> Consult(size_t index, const View& view, bool trusted, bool suspect,
                                Flights& started);
  void AwaitFence();
  void OnRead(size_t index, const FlightResult& landing);
  void Keep(Answer& answer);
  void Resume();
  void Renormalise(const std::shared_ptr<Source>& source);
  bool takes_integers() const;
  size_t SampleAbsent();
  void Finish(bool filtered);

  const std::shared_ptr<Guard> guard_;
  const Kind kind_;
  Executor& executor_;
  const std::shared_ptr<Allowance> allowance_;
  size_t held_bytes_ = 0;
  const bool shadow_;
  bool shadow_counted_ = false;
  const TimePoint arrival_;
  // "Absent" must hold for every commit that returned up to this time.
  const TimePoint as_of_;
  std::shared_ptr<Source> source_;  // Whose codec made keys_.
  const bool integer_keys_;
  std::vector<Key> keys_;
  std::vector<Answer> answers_;
  std::vector<uint64_t> integers_;  // In place of those two, for a check of plain integers.
  std::vector<uint8_t> may_exist_;
  size_t awaited_ = 0;  // Flights and fences.
  bool fence_refused_ = false;
  Done done_;
};

}  // namespace keysieve
