#include "filter/filter_file.h"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <future>
#include <thread>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "base/text.h"

namespace keysieve {
namespace {

static_assert(std::endian::native == std::endian::little, "words are stored as they are in memory");

// Only an exact set needs the second version.
constexpr uint64_t kBloomVersion = 1;
constexpr uint64_t kVersion = 2;
constexpr size_t kHeaderBytes = 80;
constexpr size_t kChecksumBytes = 8;
constexpr uint64_t kMaxNoteBytes = 1 << 20;
// Each chunk has a hash of its own, so that threads can share the reading.
constexpr size_t kChunkBytes = 256 << 10;

std::string_view BytesOf(std::span<const uint64_t> words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

uint64_t Checksum(std::string_view header, std::string_view note,
                  std::span<const uint64_t> chunk_hashes) {
  return Hash(Cat(header, note, BytesOf(chunk_hashes)));
}

Status WriteRecord(const File& file, const FilterRecord& record, size_t following) {
  const std::vector<uint64_t> runs = record.exact ? record.exact->Runs() : std::vector<uint64_t>();
  const FilterShape shape =
      record.exact ? FilterShape{FilterKind::kExact, 64 * runs.size()} : record.filter->shape();
  ByteWriter header;
  header.Bytes(kFilterFileMagic).Little(record.exact ? kVersion : kBloomVersion, 4);
  header.Little(static_cast<uint64_t>(shape.kind), 4).Little(shape.hashes, 4).Little(following, 4);
  header.Little(shape.bits).Little(record.set().seed());
  header.Little(record.capacity).Little(std::bit_cast<uint64_t>(record.rate));
  header.Little(record.keys).Little(record.note.size());
  header.Little(Hash(header.bytes()));
  KS_TRY(file.Append(header.bytes() + record.note));

  std::vector<uint64_t> hashes;
  std::vector<uint64_t> chunk;
  const size_t words = shape.bytes() / 8;
  for (size_t first = 0; first < words; first += chunk.size()) {
    chunk.resize(std::min(kChunkBytes / 8, words - first));
    if (record.exact) {
      std::copy_n(&runs[first], chunk.size(), chunk.begin());
    } else {
      record.filter->CopyWords(first, chunk);
    }
    hashes.push_back(Hash(BytesOf(chunk)));
    KS_TRY(file.Append(BytesOf(chunk)));
  }
  return file.Append(ByteWriter().Little(Checksum(header.bytes(), record.note, hashes)).bytes());
}

// Returns the chunks' hashes.
Result<std::vector<uint64_t>> ReadChunks(const File& file, uint64_t offset, std::span<char> out) {
  constexpr size_t kChunksPerRun = 32;  // Threads take whole huge pages, and long reads.
  std::vector<uint64_t> hashes((out.size() + kChunkBytes - 1) / kChunkBytes);
  std::atomic<size_t> taken = 0;
  const auto read = [&]() -> Status {
    for (size_t first = 0; (first = taken.fetch_add(kChunksPerRun)) < hashes.size();) {
      for (size_t i = first; i < std::min(first + kChunksPerRun, hashes.size()); ++i) {
        const size_t start = i * kChunkBytes;
        const auto chunk = out.subspan(start, std::min(kChunkBytes, out.size() - start));
        KS_TRY(file.ReadAt(offset + start, chunk));
        hashes[i] = Hash({chunk.data(), chunk.size()});
      }
    }
    return {};
  };
  const size_t threads =
      std::min<size_t>({std::thread::hardware_concurrency(), 4, hashes.size() / kChunksPerRun});
  std::vector<std::future<Status>> others;
  while (others.size() + 1 < threads) others.push_back(std::async(std::launch::async, read));
  KS_TRY(read());
  for (auto& other : others) KS_TRY(other.get());
  return hashes;
}

struct Cursor {
  Result<std::string> Take(uint64_t bytes) {
    std::string taken(bytes, '\0');
    KS_TRY(file.ReadAt(offset, taken));
    offset += bytes;
    return taken;
  }
  Error Damaged(std::string_view why) const {
    return Error{Cat(file.path(), " is damaged: ", why)};
  }

  const File& file;
  const uint64_t size;
  uint64_t offset = 0;
  bool more = true;  // Another record follows.
};

Result<FilterRecord> ReadRecord(Cursor& cursor) {
  const std::string& path = cursor.file.path();
  KS_ASSIGN(const std::string header,
            cursor.Take(std::min<uint64_t>(kHeaderBytes, cursor.size - cursor.offset)));
  ByteReader fields(header);
  if (cursor.size == 0) return Error{path + " is empty, not a filter file"};
  if (!kFilterFileMagic.starts_with(header.substr(0, kFilterFileMagic.size()))) {
    return Error{path + " is not a keysieve filter file"};
  }
  fields.Skip(kFilterFileMagic.size());
  if (const uint64_t version = fields.Little(4); version > kVersion) {
    return Error{Cat(path, " has format version ", version, ", and this keysieve reads up to ",
                     kVersion, "; use a newer keysieve")};
  }
  FilterShape shape{.kind = static_cast<FilterKind>(fields.Little(4))};
  shape.hashes = static_cast<uint32_t>(fields.Little(4));
  cursor.more = fields.Little(4) != 0;
  shape.bits = fields.Little(8);
  const uint64_t seed = fields.Little(8);
  FilterRecord record{.capacity = fields.Little(8),
                      .rate = std::bit_cast<double>(fields.Little(8)),
                      .keys = fields.Little(8)};
  const uint64_t note_bytes = fields.Little(8);
  const uint64_t header_hash = fields.Little(kChecksumBytes);
  if (!fields.ok()) return Error{path + " is cut short"};
  const bool exact = shape.kind == FilterKind::kExact;
  const bool valid =
      exact ? shape.bits % 64 == 0 && !cursor.more && cursor.offset == kHeaderBytes : shape.valid();
  if (header_hash != Hash(header.substr(0, kHeaderBytes - kChecksumBytes)) || !valid ||
      note_bytes > kMaxNoteBytes || !(record.rate > 0 && record.rate < 1)) {
    return cursor.Damaged("its header is altered");
  }
  if (note_bytes + shape.bytes() + kChecksumBytes > cursor.size - cursor.offset) {
    return Error{path + " is cut short"};
  }

  KS_ASSIGN(record.note, cursor.Take(note_bytes));
  KS_ASSIGN(Pages pages, Pages::Allocate(std::max<uint64_t>(shape.bytes(), 1)));
  KS_ASSIGN(const auto hashes, ReadChunks(cursor.file, cursor.offset,
                                          {reinterpret_cast<char*>(pages.words()), shape.bytes()}));
  cursor.offset += shape.bytes();
  KS_ASSIGN(const std::string checksum, cursor.Take(kChecksumBytes));
  if (ByteReader(checksum).Little(kChecksumBytes) != Checksum(header, record.note, hashes)) {
    return cursor.Damaged("its checksum is wrong");
  }
  if (exact) {
    record.exact = ExactSet::FromRuns({pages.words(), shape.bytes() / 8}, seed);
    if (!record.exact) return cursor.Damaged("its runs of ids are not well-formed");
  } else {
    record.filter = Filter::Over(std::move(pages), shape, seed);
  }
  return record;
}

}  // namespace

Result<FilterRecord> FilterRecord::Create(FilterKind kind, uint64_t capacity, double rate,
                                          uint64_t seed) {
  if (kind == FilterKind::kExact) {
    KS_TRY(PlanFilter(FilterKind::kClassic, 1, rate));  // The file has it, so it must be valid.
    constexpr uint64_t kMostReserved = uint64_t{1} << 30;
    return FilterRecord{
        .capacity = capacity,
        .rate = rate,
        .exact = std::make_shared<ExactSet>(seed, std::min(capacity, kMostReserved))};
  }
  KS_ASSIGN(const FilterShape shape, PlanFilter(kind, capacity, rate));
  KS_ASSIGN(auto filter, Filter::Create(shape, seed));
  return FilterRecord{std::move(filter), capacity, rate};
}

Status RequirePlain(const std::string& path, const FilterRecord& first, bool or_dedupe) {
  if (first.note.empty() || (first.note == kDedupeNote && or_dedupe)) return {};
  if (first.note == kDedupeNote) return Error{path + " is a dedupe's state, not a plain filter"};
  return Error{path + " is a daemon's snapshot; to read a guard's filter, give it a file mirror"};
}

Status WriteFilterFile(Replacement& replacement, std::span<const FilterRecord> records) {
  for (size_t i = 0; i < records.size(); ++i) {
    KS_TRY(WriteRecord(replacement.file(), records[i], records.size() - i - 1));
  }
  return replacement.Commit();
}

Result<std::vector<FilterRecord>> ReadFilterFile(const std::string& path) {
  constexpr size_t kMaxRecords = 64;
  KS_ASSIGN(const File file, File::Open(path, O_RDONLY | O_NONBLOCK));
  KS_ASSIGN(const uint64_t size, file.Size());
  posix_fadvise(file.fd(), 0, 0, POSIX_FADV_SEQUENTIAL);
  Cursor cursor{file, size};
  std::vector<FilterRecord> records;
  while (cursor.more && records.size() < kMaxRecords) {
    KS_ASSIGN(records.emplace_back(), ReadRecord(cursor));
  }
  if (cursor.more || cursor.offset != size) return cursor.Damaged("it goes on past its end");
  return records;
}

}  // namespace keysieve
