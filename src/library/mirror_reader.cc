#include "keysieve/mirror_reader.h"

#include <fcntl.h>

#include <cstdio>

#include "base/published.h"
#include "keysieve/mirror.h"
#include "mirror/mirror_file.h"

namespace keysieve {
namespace {

struct Opened {
  File file;
  std::shared_ptr<const MirrorFile> mirror;
};

Result<std::shared_ptr<const Opened>> OpenMirror(const std::string& path) {
  KS_ASSIGN(File file, File::Open(path, O_RDONLY | O_NONBLOCK));
  KS_ASSIGN(auto mirror, MirrorFile::Open(file));
  return std::make_shared<const Opened>(Opened{std::move(file), std::move(mirror)});
}

}  // namespace

struct MirrorReader::Parts {
  Published<Opened> opened;
};

MirrorReader::MirrorReader(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
MirrorReader::MirrorReader(MirrorReader&&) noexcept = default;
MirrorReader& MirrorReader::operator=(MirrorReader&&) noexcept = default;
MirrorReader::~MirrorReader() = default;

Result<MirrorReader> MirrorReader::Open(const std::string& path) {
  KS_ASSIGN(const auto opened, OpenMirror(path));
  return MirrorReader(std::unique_ptr<Parts>(new Parts{opened}));
}

// A rebuild or a restart puts a new file at the path, and the old one's lease ends.
bool MirrorReader::MayContain(std::string_view key) const {
  const auto opened = parts_->opened.Get();
  if (opened->mirror->leased()) return opened->mirror->MayContain(key);
  if (opened->file.Current()) return true;
  const auto next = OpenMirror(opened->file.path());
  if (!next.ok()) return true;
  parts_->opened.Set(*next);
  return !(*next)->mirror->leased() || (*next)->mirror->MayContain(key);
}

}  // namespace keysieve

struct keysieve_mirror {
  keysieve::MirrorReader reader;
};

keysieve_mirror* keysieve_mirror_open(const char* path, char* error, size_t error_size) try {
  auto reader = keysieve::MirrorReader::Open(path);
  if (reader.ok()) return new keysieve_mirror{std::move(*reader)};
  std::snprintf(error, error_size, "%s", reader.error().message.c_str());
  return nullptr;
} catch (const std::exception& failure) {
  std::snprintf(error, error_size, "%s", failure.what());
  return nullptr;
}

int keysieve_mirror_may_contain(const keysieve_mirror* mirror, const char* key,
                                size_t key_size) try {
  return mirror == nullptr || mirror->reader.MayContain({key, key_size}) ? 1 : 0;
} catch (const std::exception&) {
  return 1;
}

void keysieve_mirror_close(keysieve_mirror* mirror) { delete mirror; }
