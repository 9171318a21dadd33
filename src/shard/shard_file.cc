#include "shard/shard_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

namespace keysieve {
namespace {

constexpr std::string_view kMagic = "KSSHARDS";
constexpr uint64_t kVersion = 1;

std::string ChecksumOf(std::string_view bytes) { return ByteWriter().Little(Hash(bytes)).bytes(); }

void WriteChain(const std::shared_ptr<FilterChain>& chain, ByteWriter& out) {
  out.Little(chain ? 1 : 0, 1);
  if (chain) chain->Write(out);
}

std::shared_ptr<FilterChain> ReadChain(ByteReader& in) {
  if (in.Byte() == 0) return nullptr;
  auto chain = FilterChain::Read(in);
  if (!chain) in.Fail();
  return chain;
}

}  // namespace

Result<std::string> ShardFile::Write(const std::string& path,
                                     const std::string& last_written) const {
  ByteWriter out;
  out.Bytes(kMagic).Little(kVersion, 4).Little(unlogged.size(), 4);
  for (const auto& chain : unlogged) WriteChain(chain, out);
  for (const auto& [name, database] : databases) {
    out.Sized(name).Sized(database.bookmark).Little(database.tables.size(), 4);
    for (const auto& [table_name, table] : database.tables) {
      const auto& [least, most, step] = table.keys.range;
      out.Sized(table_name).Sized(table.schema).Little(table.rows);
      out.Little(least).Little(most).Little(step);
      WriteChain(table.keys.scanned, out);
      WriteChain(table.keys.added, out);
    }
  }
  std::string checksum = ChecksumOf(out.bytes());
  if (checksum == last_written && access(path.c_str(), F_OK) == 0) return checksum;
  KS_ASSIGN(Replacement replacement, Replacement::Begin(path));
  KS_TRY(replacement.file().Append(out.bytes()));
  KS_TRY(replacement.Commit());
  return checksum;
}

Result<ShardFile> ShardFile::Read(const std::string& path, const std::string& checksum) {
  KS_ASSIGN(const File stored, File::Open(path, O_RDONLY | O_NONBLOCK));
  KS_ASSIGN(const uint64_t size, stored.Size());
  std::string bytes(size, '\0');
  KS_TRY(stored.ReadAt(0, bytes));
  if (ChecksumOf(bytes) != checksum) return Error{path + " is damaged, or of another snapshot"};
  ByteReader in(bytes);
  if (in.Bytes(kMagic.size()) != kMagic || in.Little(4) != kVersion)
    return Error{path + " is not of this version"};

  ShardFile file;
  for (uint64_t count = in.Little(4); count > 0 && in.ok(); --count) {
    if (auto chain = ReadChain(in)) file.unlogged.push_back(std::move(chain));
  }
  while (!in.empty()) {
    Database& database = file.databases[std::string(in.Sized())];
    database.bookmark = in.Sized();
    for (uint64_t count = in.Little(4); count > 0 && in.ok(); --count) {
      Table& table = database.tables[std::string(in.Sized())];
      table = {std::string(in.Sized()),
               in.Little(8),
               {{in.Little(8), in.Little(8), in.Little(8)}, ReadChain(in), ReadChain(in)}};
    }
  }
  if (!in.ok()) return Error{path + " is damaged"};
  return file;
}

}  // namespace keysieve
