#pragma once

#include "mirror/mirror.h"
#include "mirror/mirror_file.h"
#include "sync/scheduler.h"

namespace keysieve {

// Keeps a guard's file mirror. One job copies each new filter to a new file, and another renews the
// lease. The feed sets the file's bits as it sets the guard's.
class FileKeeper final : public Keeper {
 public:
  FileKeeper(Guard& guard, std::string path, Scheduler& scheduler);
  ~FileKeeper() override;

  MirrorReport report() const override;
  // The two jobs. The model test runs them by hand.
  NextRun CopyIfDue();
  NextRun Renew();

 private:
  struct Copy {
    std::shared_ptr<MirrorFile> file;
    std::shared_ptr<Source> source;
    uint64_t builds = 0;
    uint64_t gaps = 0;
    uint64_t capacity = 0;  // It is made anew once the guard has more keys.
  };

  void OnChanges(std::span<const Change> changes) override;

  Status Claim();
  Status CopyFilter(const View& view);

  Guard& guard_;
  const std::string path_;
  std::optional<File> claim_;  // Locked for as long as we write the mirror.

  mutable Mutex mutex_;
  Copy live_ GUARDED_BY(mutex_);
  Copy next_ GUARDED_BY(mutex_);
  MirrorReport report_ GUARDED_BY(mutex_){.state = MirrorReport::State::kBuilding};

  Job copier_;
  Job renewer_;
};

}  // namespace keysieve
