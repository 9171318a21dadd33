#include "db/postgres/pgoutput.h"

#include "base/text.h"

namespace keysieve::postgres {
namespace {

enum Message : char {
  kKeepalive = 'k',
  kWalData = 'w',
  kBegin = 'B',
  kCommit = 'C',
  kOrigin = 'O',
  kRelation = 'R',
  kType = 'Y',
  kTruncate = 'T',
  kIdentityTuple = 'K',
  kOldTuple = 'O',
  kNewTuple = 'N',
};

uint32_t ReadId(ByteReader& body) { return static_cast<uint32_t>(body.Big(4)); }

std::string ReadName(ByteReader& body) {
  std::string name;
  for (uint8_t byte = 0; (byte = body.Byte()) != 0;) name += static_cast<char>(byte);
  return name;
}

Relation ReadRelation(uint32_t oid, ByteReader& body) {
  Relation relation{oid};
  ReadName(body);  // The schema.
  ReadName(body);  // The table.
  body.Skip(1);    // The kind of identity.
  for (uint64_t left = body.Big(2); left > 0 && body.ok(); --left) {
    const bool in_identity = (body.Byte() & 1) != 0;
    relation.columns.push_back({ReadName(body), in_identity});
    body.Skip(8);  // The type and its modifier.
  }
  return relation;
}

std::vector<Cell> ReadTuple(ByteReader& body, const Relation& relation) {
  if (body.Big(2) != relation.columns.size()) body.Fail();
  std::vector<Cell> cells(relation.columns.size());
  for (Cell& cell : cells) {
    cell.state = static_cast<Cell::State>(body.Byte());
    if (cell.state == Cell::State::kText) {
      cell.text = body.Bytes(body.Big(4));
    } else if (cell.state != Cell::State::kNull && cell.state != Cell::State::kUnchangedToast) {
      body.Fail();
    }
  }
  return cells;
}

}  // namespace

void PgoutputDecoder::Advance(uint64_t lsn) {
  if (in_transaction_ || lsn <= position_) return;
  position_ = lsn;
  listener_.OnPosition(lsn);
}

Status PgoutputDecoder::DecodeChange(char kind, ByteReader& body) {
  const auto relation = relations_.find(ReadId(body));
  if (relation == relations_.end() || !in_transaction_)
    return Error{"a change came without its table or transaction"};
  RowChange change{static_cast<RowChange::Kind>(kind), relation->second};
  uint8_t tuple = body.Byte();
  if (change.kind != RowChange::Kind::kInsert && (tuple == kIdentityTuple || tuple == kOldTuple)) {
    change.before = ReadTuple(body, change.relation);
    tuple = change.kind == RowChange::Kind::kDelete ? 0 : body.Byte();
  }
  if (change.kind != RowChange::Kind::kDelete) {
    if (tuple != kNewTuple) body.Fail();
    change.after = ReadTuple(body, change.relation);
  }
  if (!body.ok() || !body.empty()) return Error{"a change is malformed"};
  listener_.OnRow(change);
  return {};
}

Status PgoutputDecoder::Decode(std::string_view message) {
  ByteReader body(message);
  char kind = static_cast<char>(body.Byte());
  if (kind == kWalData) {
    body.Skip(24);  // Two positions and a time.
    kind = static_cast<char>(body.Byte());
  } else if (kind != kKeepalive) {
    return Error{"a replication message is not understood"};
  }
  switch (kind) {
    case kKeepalive:
      Advance(body.Big(8));
      break;
    case kBegin:
      body.Skip(16);  // The commit's position and time.
      in_transaction_ = true;
      listener_.OnBegin(ReadId(body));
      break;
    case kCommit:
      body.Skip(9);  // Flags, and where the commit's record starts.
      in_transaction_ = false;
      Advance(body.Big(8));
      break;
    case kRelation: {
      const uint32_t oid = ReadId(body);
      relations_[oid] = ReadRelation(oid, body);
      break;
    }
    case kTruncate: {
      uint64_t left = body.Big(4);
      for (body.Skip(1); left > 0 && body.ok(); --left) listener_.OnTruncate(ReadId(body));
      break;
    }
    case kOrigin:
    case kType:
      break;
    case static_cast<char>(RowChange::Kind::kInsert):
    case static_cast<char>(RowChange::Kind::kUpdate):
    case static_cast<char>(RowChange::Kind::kDelete):
      return DecodeChange(kind, body);
    default:
      return Error{Cat("pgoutput message 0x", ToHex({&kind, 1}), " is not understood")};
  }
  return body.ok() ? Status() : Error{"a pgoutput message is cut short"};
}

}  // namespace keysieve::postgres
