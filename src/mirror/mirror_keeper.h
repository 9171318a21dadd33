#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "base/event.h"
#include "guard/guard.h"
#include "mirror/mirror.h"
#include "sync/scan_lock.h"

namespace keysieve {

// Keeps one of a guard's mirrors fresh, on two threads of its own. One adds new keys and checks the
// mirror. The other rebuilds it when it is damaged, and whenever the guard has built a filter.
class MirrorKeeper final : private ChangeSink {
 public:
  // `index` is the mirror's place in the guard's options.
  MirrorKeeper(Guard& guard, size_t index, std::unique_ptr<Mirror> mirror, ScanLock& lock);
  ~MirrorKeeper() override;

 private:
  struct NewKey {
    std::string spelling;
    TimePoint seen;
  };

  void OnChanges(std::span<const Change> changes) override;
  void OnUnknownRows() override {}
  void OnGap(const std::string& /*reason*/) override {}  // The guard's next build follows.

  void KeepTending(const std::stop_token& stop);
  void KeepBuilding(const std::stop_token& stop);
  Status Build(const std::stop_token& stop);

  // These require mirror_mutex_.
  void Tend();
  Status AddNewKeys();
  void MarkDamaged(const std::string& why);
  Status Fill(std::span<const Key> keys, const KeyCodec& codec);
  bool BuildIsDue() const;
  void Report();

  Guard& guard_;
  const size_t index_;
  const std::string label_;
  ScanLock& lock_;
  const Clock& clock_;

  std::mutex queue_mutex_;  // Guards the next two. The feed takes it, so it is never held for long.
  std::deque<NewKey> queue_;
  bool overflowed_ = false;
  Event queued_;

  std::mutex mirror_mutex_;  // Guards all below.
  const std::unique_ptr<Mirror> mirror_;
  bool writer_ = false;
  bool filling_ = false;    // A new filter gets new keys too. Cleared if it has missed any.
  uint64_t built_for_ = 0;  // The guard's build that the mirror is as good as; 0 if none.
  uint64_t requests_seen_ = 0;
  TimePoint tend_at_;
  std::optional<std::string> add_error_;
  std::optional<std::string> build_error_;
  MirrorReport report_;

  std::jthread tender_;
  std::jthread builder_;
};

}  // namespace keysieve
