#include "mirror/mirror_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/text.h"

namespace keysieve {
namespace {

constexpr std::string_view kMagic = "KSMIRROR";
constexpr uint64_t kVersion = 1;
constexpr size_t kLeaseWord = 8;
constexpr size_t kFixedBytes = 64;
constexpr uint64_t kCellsOffset = 64 << 10;
constexpr uint64_t kMaxCodecBytes = 64 << 20;

// Differs between boots, and between containers whose monotonic clocks differ.
uint64_t ClockIdentity() {
  std::string identity;
  for (const char* path : {"/proc/sys/kernel/random/boot_id", "/proc/self/timens_offsets"}) {
    std::string line;
    std::getline(std::ifstream(path), line);
    identity += line;
  }
  return Hash(identity);
}

std::atomic_ref<uint64_t> LeaseIn(const Pages& header) {
  return std::atomic_ref(header.words()[kLeaseWord]);
}

}  // namespace

Result<std::shared_ptr<MirrorFile>> MirrorFile::Create(const File& file, const FilterShape& shape,
                                                       uint64_t seed, const KeyCodec& codec) {
  const std::string rules = codec.Encode();
  ByteWriter fixed;
  fixed.Bytes(kMagic).Little(kVersion, 4).Little(static_cast<uint64_t>(shape.kind), 4);
  fixed.Little(shape.hashes).Little(shape.bits).Little(seed).Little(ClockIdentity());
  fixed.Little(rules.size()).Little(Hash(fixed.bytes() + rules));
  KS_TRY(file.Append(fixed.bytes()));
  // A write to a mapped hole of a full disk would kill the process.
  const auto end = static_cast<off_t>(kCellsOffset + shape.bytes());
  errno = posix_fallocate(file.fd(), 0, end);
  if (errno != 0 || lseek(file.fd(), end, SEEK_SET) < 0) return file.Failure("write");
  KS_TRY(file.Append(rules));
  KS_ASSIGN(Pages header, Pages::Map(file, 0, kCellsOffset, /*writable=*/true));
  KS_ASSIGN(Pages cells, Pages::Map(file, kCellsOffset, shape.bytes(), /*writable=*/true));
  return std::shared_ptr<MirrorFile>(
      new MirrorFile(std::move(header), Filter::Over(std::move(cells), shape, seed), codec, true));
}

Result<std::shared_ptr<const MirrorFile>> MirrorFile::Open(const File& file) {
  KS_ASSIGN(const uint64_t size, file.Size());
  std::string fixed(std::min<uint64_t>(size, kFixedBytes), '\0');
  KS_TRY(file.ReadAt(0, fixed));
  ByteReader fields(fixed);
  if (fields.Bytes(kMagic.size()) != kMagic)
    return Error{file.path() + " is not a keysieve mirror"};
  if (fields.Little(4) > kVersion) {
    return Error{file.path() + " has a newer format; use a newer keysieve library"};
  }
  FilterShape shape{.kind = static_cast<FilterKind>(fields.Little(4))};
  shape.hashes = static_cast<uint32_t>(fields.Little(8));
  shape.bits = fields.Little(8);
  const uint64_t seed = fields.Little(8);
  const uint64_t clock = fields.Little(8);
  const uint64_t rule_bytes = fields.Little(8);
  const size_t hashed = fixed.size() - fields.remaining();
  const Error damaged{file.path() + " is damaged or cut short"};
  if (!shape.valid() || rule_bytes > kMaxCodecBytes ||
      size != kCellsOffset + shape.bytes() + rule_bytes) {
    return damaged;
  }
  std::string rules(rule_bytes, '\0');
  KS_TRY(file.ReadAt(size - rule_bytes, rules));
  auto codec = KeyCodec::Decode(rules);
  if (!codec || fields.Little(8) != Hash(fixed.substr(0, hashed) + rules)) return damaged;
  KS_ASSIGN(Pages header, Pages::Map(file, 0, kCellsOffset, /*writable=*/false));
  KS_ASSIGN(Pages cells, Pages::Map(file, kCellsOffset, shape.bytes(), /*writable=*/false));
  return std::shared_ptr<const MirrorFile>(
      new MirrorFile(std::move(header), Filter::Over(std::move(cells), shape, seed),
                     std::move(*codec), clock == ClockIdentity()));
}

Status MirrorFile::CheckReplaceable(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::exists(path, absent)) return {};
  KS_ASSIGN(const File file, File::Open(path, O_RDONLY | O_NONBLOCK));
  KS_ASSIGN(const uint64_t size, file.Size());
  std::string start(std::min<uint64_t>(size, kMagic.size()), '\0');
  KS_TRY(file.ReadAt(0, start));
  if (size == 0 || start == kMagic) return {};
  return Error{path + " holds something else, which keysieve will not overwrite"};
}

void MirrorFile::Lease(TimePoint until) {
  LeaseIn(header_).store(until.time_since_epoch() / Duration(1), std::memory_order_release);
}

bool MirrorFile::leased(TimePoint now) const {
  return of_this_boot_ &&
         now < TimePoint(Duration(LeaseIn(header_).load(std::memory_order_acquire)));
}

bool MirrorFile::MayContain(std::string_view key) const {
  Key parsed;
  uint8_t answer = 1;
  if (codec_.Parse(key, parsed).ok()) generation_.MayContain({&parsed, 1}, &answer);
  return answer != 0;
}

}  // namespace keysieve
