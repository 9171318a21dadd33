#include "db/mysql/binlog_decoder.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/text.h"
#include "db/mysql/binlog_checksum.h"

namespace keysieve::mysql {
namespace {

enum EventType : uint8_t {
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntvar = 5,
  kAppendBlock = 9,
  kDeleteFile = 11,
  kRand = 13,
  kUserVar = 14,
  kFormatDescription = 15,
  kXid = 16,
  kBeginLoadQuery = 17,
  kExecuteLoadQuery = 18,
  kTableMap = 19,
  kWriteRowsV1 = 23,  // Each kWriteRows is followed by its update and its delete.
  kIncident = 26,
  kHeartbeat = 27,
  kIgnorable = 28,
  kRowsQuery = 29,
  kWriteRowsV2 = 30,
  kGtid = 33,
  kAnonymousGtid = 34,
  kPreviousGtids = 35,
  kTransactionContext = 36,
  kViewChange = 37,
  kXaPrepare = 38,
  kPartialUpdateRows = 39,
  kTransactionPayload = 40,
  kTaggedGtid = 42,
  kAnnotateRows = 160,  // MariaDB's, from here on.
  kBinlogCheckpoint = 161,
  kMariadbGtid = 162,
  kGtidList = 163,
  kStartEncryption = 164,
  kCompressedQuery = 165,
  kCompressedWriteRowsV1 = 166,
  kCompressedWriteRowsV2 = 169,
};

constexpr std::array kChangeNoRows = {
    kStop,        kIntvar,          kRand,          kUserVar,
    kAppendBlock, kDeleteFile,      kIgnorable,     kBeginLoadQuery,
    kXid,         kXaPrepare,       kViewChange,    kTransactionContext,
    kGtid,        kTaggedGtid,      kAnonymousGtid, kPreviousGtids,
    kRowsQuery,   kAnnotateRows,    kMariadbGtid,   kBinlogCheckpoint,
    kGtidList,    kStartEncryption,
};

constexpr size_t kHeaderBytes = 19;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kTableIdBytes = 6;

struct Header {
  explicit Header(std::string_view event) {
    ByteReader reader(event);
    time = reader.Little(4);
    type = reader.Byte();
    reader.Skip(4);  // The server's id.
    size = reader.Little(4);
    end = reader.Little(4);
  }

  uint64_t time;
  uint8_t type;
  uint64_t size;
  uint64_t end;  // The low 32 bits of the next event's offset; 0 if not given.
};

bool EndsInItsChecksum(std::string_view event) {
  if (event.size() < kHeaderBytes + kChecksumBytes) return false;
  const size_t covered = event.size() - kChecksumBytes;
  return Checksum(event.substr(0, covered)) ==
         ByteReader(event.substr(covered)).Little(kChecksumBytes);
}

ByteReader BodyOf(std::string_view event, bool checksummed) {
  return ByteReader(
      event.substr(kHeaderBytes, event.size() - kHeaderBytes - (checksummed ? kChecksumBytes : 0)));
}

std::vector<std::string> ReadOpenedSchemas(ByteReader& variables) {
  constexpr size_t kMaxListed = 16;
  const size_t count = variables.Byte();
  std::vector<std::string> schemas(count > kMaxListed ? 0 : count);
  for (std::string& schema : schemas) {
    while (const uint8_t byte = variables.Byte()) schema += static_cast<char>(byte);
  }
  if (!variables.ok() || std::ranges::count(schemas, "") > 0) schemas.clear();
  return schemas;
}

// Each has a length of its own, so the first one that is not known hides the rest. The servers
// write those that matter here before the newer ones.
void ReadSessionVariables(ByteReader variables, LoggedStatement& statement) {
  enum Variable {
    kFlags = 0,
    kSqlMode = 1,
    kAutoIncrement = 3,
    kCharsets = 4,
    kTimeZone = 5,
    kCatalog = 6,
    kLocale = 7,
    kSchemaCharset = 8,
    kUpdatedTables = 9,
    kSourceBytes = 10,
    kInvoker = 11,
    kOpenedSchemas = 12,
  };
  while (!variables.empty()) {
    const uint8_t variable = variables.Byte();
    if (variable == kSqlMode) {
      statement.syntax.sql_mode = variables.Little(8);
    } else if (variable == kCharsets) {
      statement.syntax.collation = static_cast<unsigned>(variables.Little(2));
      variables.Skip(4);
    } else if (variable == kFlags || variable == kAutoIncrement || variable == kSourceBytes) {
      variables.Skip(4);
    } else if (variable == kLocale || variable == kSchemaCharset) {
      variables.Skip(2);
    } else if (variable == kUpdatedTables) {
      variables.Skip(8);
    } else if (variable == kTimeZone || variable == kCatalog || variable == kInvoker) {
      variables.Skip(variables.Byte());
      if (variable == kInvoker) variables.Skip(variables.Byte());
    } else {
      if (variable == kOpenedSchemas && !statement.syntax.mariadb)
        statement.opened_schemas = ReadOpenedSchemas(variables);
      return;
    }
  }
}

// The kWriteRows type that `type` is one of the three of, or 0.
uint8_t RowsFamily(uint8_t type) {
  for (const uint8_t first :
       {kWriteRowsV1, kWriteRowsV2, kCompressedWriteRowsV1, kCompressedWriteRowsV2}) {
    if (type >= first && type < first + 3) return first;
  }
  return type == kPartialUpdateRows ? kWriteRowsV2 : 0;
}

// Hands `take` the content of a zstd stream, in pieces of bounded size.
Status StreamZstd(std::string_view compressed,
                  const std::function<Status(std::string_view)>& take) {
  // Kept, because making them costs more than a small transaction does.
  using Context = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;
  thread_local Context kept(nullptr, ZSTD_freeDCtx);
  thread_local std::string piece(ZSTD_DStreamOutSize(), '\0');
  Context context(kept ? kept.release() : ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_inBuffer input{compressed.data(), compressed.size(), 0};
  size_t inflated = 0;
  for (;;) {
    ZSTD_outBuffer output{piece.data(), piece.size(), 0};
    const size_t result = ZSTD_decompressStream(context.get(), &output, &input);
    if (ZSTD_isError(result) != 0) {
      return Error{Cat("a compressed transaction is damaged: ", ZSTD_getErrorName(result))};
    }
    inflated += output.pos;
    KS_TRY(take({piece.data(), output.pos}));
    // MySQL flushes its frame without always ending it.
    if (input.pos == input.size && output.pos < output.size) break;
  }
  // At a high level of compression its window is up to 128 MiB, of which only the used part is
  // resident.
  constexpr size_t kMaxKeptBytes = 4 << 20;
  if (std::min(inflated, ZSTD_sizeof_DCtx(context.get())) <= kMaxKeptBytes)
    kept = std::move(context);
  return {};
}

}  // namespace

bool IsHeartbeat(std::string_view event) { return Header(event).type == kHeartbeat; }

bool IsOfRows(std::string_view event) {
  const uint8_t type = Header(event).type;
  return type == kTableMap || RowsFamily(type) != 0;
}

Status BinlogDecoder::Decode(std::string_view event) {
  const Header header(event);
  if (event.size() < kHeaderBytes || header.size != event.size()) {
    return Error{"an event's size is wrong"};
  }
  if (header.type == kHeartbeat) return {};
  if (header.type == kRotate) return OnRotate(event);
  if (header.type == kFormatDescription) {
    KS_TRY(OnFormatDescription(event));
  } else if (resuming_) {
    return Error{"the dump did not start with a format description"};
  } else if (checksummed_ && !EndsInItsChecksum(event)) {
    return Error{"an event's checksum is wrong"};
  } else {
    KS_TRY(OnBody(header.type, BodyOf(event, checksummed_), /*nested=*/false));
  }
  // One huge transaction can take a file past 4 GiB, where `end` wraps around.
  const uint32_t step = static_cast<uint32_t>(header.end - position_.offset);
  if (header.end != 0 && step <= 2 * kMaxEventBytes) position_.offset += step;
  return {};
}

// The server also makes these up, before the format description that says whether they have a
// checksum.
Status BinlogDecoder::OnRotate(std::string_view event) {
  ByteReader body = BodyOf(event, EndsInItsChecksum(event));
  const uint64_t offset = body.Little(8);
  const std::string_view file = body.Rest();
  if (file.empty()) return Error{"a rotate event is malformed"};
  if (file == position_.file) return {};
  if (resuming_) return Error{"the dump did not start where it was asked to"};
  position_ = {std::string(file), offset};
  file_time_ = 0;
  return {};
}

Status BinlogDecoder::OnFormatDescription(std::string_view event) {
  constexpr uint64_t kVersion = 4;
  constexpr size_t kServerVersionBytes = 50;
  constexpr uint8_t kCrc32 = 1;
  ByteReader body = BodyOf(event, /*checksummed=*/false);
  const uint64_t version = body.Little(2);
  mariadb_ = body.Bytes(kServerVersionBytes).find("MariaDB") != std::string::npos;
  const bool first_since_start = body.Little(4) != 0;
  const uint8_t header_bytes = body.Byte();
  body.Skip(body.remaining() - kChecksumBytes - 1);
  const uint8_t algorithm = body.Byte();
  if (!body.ok() || version != kVersion || header_bytes != kHeaderBytes || algorithm > kCrc32) {
    return Error{"the binlog's format is not understood"};
  }
  checksummed_ = algorithm == kCrc32;
  const uint64_t time = Header(event).time;
  if (std::exchange(resuming_, false) && time != file_time_) {
    return Error{"the binlog was reset while keysieve was not reading it"};
  }
  file_time_ = time;
  // It may have crashed with an unsynced log, or have run without one in between.
  if (first_since_start) listener_.OnGap("the server restarted");
  return {};
}

Status BinlogDecoder::OnBody(uint8_t type, ByteReader body, bool nested) {
  if (type == kTableMap) return OnTableMap(body);
  if (RowsFamily(type) != 0) return OnRows(type, body);
  if (type == kQuery || type == kCompressedQuery) return OnQuery(body, type == kCompressedQuery);
  if (type == kTransactionPayload && !nested) return OnCompressedTransaction(body);
  if (type == kExecuteLoadQuery) {
    listener_.OnStatement({.writes_rows = true});
  } else if (type == kIncident) {
    listener_.OnGap("the server reports that its binlog has lost changes");
  } else if (std::ranges::count(kChangeNoRows, type) == 0) {
    listener_.OnGap(Cat("binlog event type ", type, " is not understood"));
  }
  return {};
}

Status BinlogDecoder::OnQuery(ByteReader body, bool compressed) {
  body.Skip(8);  // The thread and the time taken.
  const uint8_t schema_bytes = body.Byte();
  body.Skip(2);  // The error code.
  LoggedStatement statement{.syntax = {.mariadb = mariadb_}};
  ReadSessionVariables(ByteReader(body.Bytes(body.Little(2))), statement);
  statement.default_schema = body.Bytes(schema_bytes);
  body.Skip(1);
  if (!body.ok()) return Error{"a query event is malformed"};
  std::string inflated;
  if (compressed) {
    KS_ASSIGN(inflated, InflateMariadb(body.Rest()));
  }
  statement.sql = compressed ? inflated : body.Rest();
  listener_.OnStatement(EffectOf(statement));
  return {};
}

Status BinlogDecoder::OnTableMap(ByteReader body) {
  constexpr size_t kMaxTablesInStatement = 65'536;
  const uint64_t id = body.Little(kTableIdBytes);
  body.Skip(2);  // Flags.
  TableMap& map = tables_[id];
  for (std::string* name : {&map.name.schema, &map.name.table}) {
    *name = body.Bytes(body.Byte());
    body.Skip(1);
  }
  map.columns = body.Rest();
  map.id = id;
  if (!body.ok() || tables_.size() > kMaxTablesInStatement)
    return Error{"a table map is malformed"};
  return {};
}

Status BinlogDecoder::OnRows(uint8_t type, ByteReader body) {
  constexpr uint64_t kEndsStatement = 1;
  const uint8_t family = RowsFamily(type);
  const auto table = tables_.find(body.Little(kTableIdBytes));
  const uint64_t flags = body.Little(2);
  if (family == kWriteRowsV2 || family == kCompressedWriteRowsV2) body.Skip(body.Little(2) - 2);
  if (!body.ok()) return Error{"a rows event is malformed"};
  const bool partial = type == kPartialUpdateRows;
  if (table != tables_.end()) {
    const auto kind =
        partial ? RowsEvent::Kind::kUpdate : static_cast<RowsEvent::Kind>(type - family);
    listener_.OnRows({table->second, kind, type >= kCompressedWriteRowsV1, partial, body.Rest()});
  } else if (ReadPacked(body) != 0) {  // An event of no columns only ends a statement.
    return Error{"a rows event has no table map"};
  }
  if ((flags & kEndsStatement) != 0) tables_.clear();
  return {};
}

// MySQL's binlog_transaction_compression. Only one inner event is in memory at a time.
Status BinlogDecoder::OnCompressedTransaction(ByteReader body) {
  enum Field { kEnd = 0, kCompression = 2 };
  enum Compression { kZstd = 0, kNone = 255 };
  uint64_t compression = kZstd;
  for (uint64_t field = 0; (field = ReadPacked(body)) != kEnd;) {
    ByteReader value(body.Bytes(ReadPacked(body)));
    if (field == kCompression) compression = ReadPacked(value);
  }
  if (!body.ok() || (compression != kZstd && compression != kNone)) {
    return Error{"a compressed transaction has a header that is not understood"};
  }
  std::string pending;
  const auto take = [&](std::string_view piece) -> Status {
    pending += piece;
    std::string_view rest = pending;
    size_t needed = 0;
    while (rest.size() >= kHeaderBytes) {
      const Header header(rest);
      if (header.size < kHeaderBytes || header.size > kMaxEventBytes) {
        return Error{"an event's size is wrong"};
      }
      needed = header.size;
      if (needed > rest.size()) break;
      KS_TRY(OnBody(header.type, BodyOf(rest.substr(0, header.size), false), /*nested=*/true));
      rest.remove_prefix(header.size);
    }
    pending.erase(0, pending.size() - rest.size());
    // Growing by doubling would take three times a large event's size.
    if (needed > pending.capacity()) pending.reserve(needed + ZSTD_DStreamOutSize());
    return {};
  };
  KS_TRY(compression == kZstd ? StreamZstd(body.Rest(), take) : take(body.Rest()));
  return pending.empty() ? Status() : Error{"a compressed transaction is cut short"};
}

}  // namespace keysieve::mysql
