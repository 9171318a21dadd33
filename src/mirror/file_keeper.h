#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "guard/guard.h"
#include "mirror/mirror_file.h"

namespace keysieve {

// Keeps a guard's file mirror. One thread copies each new filter to a new file, and another renews
// the lease. The feed sets the file's bits as it sets the guard's.
class FileKeeper final : private ChangeSink {
 public:
  // `index` is the mirror's place in the guard's options.
  FileKeeper(Guard& guard, size_t index);
  ~FileKeeper() override;

 private:
  struct Copy {
    std::shared_ptr<MirrorFile> file;
    std::shared_ptr<Source> source;
    uint64_t builds = 0;
    uint64_t gaps = 0;
  };

  void OnChanges(std::span<const Change> changes) override;
  void OnUnknownRows() override {}
  void OnGap(const std::string& /*reason*/) override {}  // The lease is no longer renewed.

  void KeepCopying(const std::stop_token& stop);
  Status Claim();
  Status CopyFilter(const View& view);
  void Renew();

  Guard& guard_;
  const size_t index_;
  const std::string path_;
  std::optional<File> claim_;  // Locked for as long as we write the mirror.

  std::mutex mutex_;  // Guards the next two.
  Copy live_;
  Copy next_;

  std::jthread copier_;
  std::jthread renewer_;
};

}  // namespace keysieve
