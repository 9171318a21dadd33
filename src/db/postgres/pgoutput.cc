#include "db/postgres/pgoutput.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::postgres {
namespace {

enum Message : char {
  kKeepalive = 'k',
  kWalData = 'w',
  kBegin = 'B',
  kCommit = 'C',
  kBlockStart = 'S',
  kBlockStop = 'E',
  kOpenCommit = 'c',
  kOpenAbort = 'A',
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
  if (in_transaction_ || block_ != nullptr || lsn <= position_) return;
  position_ = lsn;
  listener_.OnPosition(lsn);
}

void PgoutputDecoder::LimitHeld() {
  const auto bytes = [](const auto& entry) { return entry.second.rows.bytes(); };
  size_t held = 0;
  for (const auto& entry : open_) held += bytes(entry);
  while (held > max_held_bytes_) {
    HeldRows& largest = std::ranges::max_element(open_, {}, bytes)->second.rows;
    held -= largest.bytes();
    largest.Drop();
  }
  room_ = max_held_bytes_ - held + block_->rows.bytes();
}

void PgoutputDecoder::CommitOpen(uint32_t xid, uint64_t end) {
  auto entry = open_.extract(xid);
  if (!entry) return Advance(end);
  Open& open = entry.mapped();
  // The server does not describe these again.
  for (auto& [oid, relation] : open.relations) relations_[oid] = std::move(relation);
  if (open.rows.untouched() && open.truncates.empty()) return Advance(end);
  in_transaction_ = true;
  listener_.OnBegin(xid);
  for (const auto& [writer, relation] : open.truncates) listener_.OnTruncate(relation);
  for (const uint32_t relation : open.rows.lost()) listener_.OnLostRows(relation);
  released_ = {std::move(open.rows), end};
}

bool PgoutputDecoder::ReportHeld() {
  if (!released_) return false;
  if (released_->rows.TakeSome([this](const RowChange& row) { listener_.OnRow(row); })) return true;
  in_transaction_ = false;
  Advance(released_->end);
  released_.reset();
  return true;
}

void PgoutputDecoder::AbortOpen(uint32_t xid, uint32_t writer) {
  if (writer == xid) open_.erase(xid);
  const auto entry = open_.find(xid);
  if (entry == open_.end()) return;
  Open& open = entry->second;
  open.relations.clear();  // It may have altered them, so the server describes them again.
  open.rows.RollBack(writer);
  open.truncates.erase(open.truncates.lower_bound({writer, 0}),
                       open.truncates.upper_bound({writer, UINT32_MAX}));
}

void PgoutputDecoder::ForgetOpenTransactions() {
  block_ = nullptr;
  open_.clear();
}

Status PgoutputDecoder::DecodeChange(char kind, uint32_t writer, ByteReader& body) {
  const Relations& relations = block_ != nullptr ? block_->relations : relations_;
  const auto relation = relations.find(ReadId(body));
  if (relation == relations.end() || (!in_transaction_ && block_ == nullptr))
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
  block_ != nullptr ? block_->rows.Add(writer, change) : listener_.OnRow(change);
  return {};
}

// What a transaction or a block contains.
Status PgoutputDecoder::DecodeContent(char kind, ByteReader& body) {
  const uint32_t writer = block_ != nullptr ? ReadId(body) : 0;
  switch (kind) {
    case kRelation: {
      const uint32_t oid = ReadId(body);
      Relation& relation = (block_ != nullptr ? block_->relations : relations_)[oid];
      relation = ReadRelation(oid, body);
      if (block_ != nullptr) block_->rows.Describe(relation, listener_.KeyColumns(oid));
      return {};
    }
    case kTruncate: {
      uint64_t left = body.Big(4);
      for (body.Skip(1); left > 0 && body.ok(); --left) {
        if (block_ != nullptr) {
          block_->truncates.emplace(writer, ReadId(body));
        } else {
          listener_.OnTruncate(ReadId(body));
        }
      }
      return {};
    }
    case kOrigin:
    case kType:
      return {};
    case static_cast<char>(RowChange::Kind::kInsert):
    case static_cast<char>(RowChange::Kind::kUpdate):
    case static_cast<char>(RowChange::Kind::kDelete):
      return DecodeChange(kind, writer, body);
    default:
      return Error{Cat("pgoutput message 0x", ToHex({&kind, 1}), " is not understood")};
  }
}

// What begins or ends a transaction or a block.
Status PgoutputDecoder::DecodeBoundary(char kind, ByteReader& body) {
  if (in_transaction_ != (kind == kCommit) || (block_ != nullptr) != (kind == kBlockStop))
    return Error{Cat("pgoutput message 0x", ToHex({&kind, 1}), " is out of place")};
  if (kind == kBegin) {
    body.Skip(16);  // The commit's position and time.
    in_transaction_ = true;
    listener_.OnBegin(ReadId(body));
  } else if (kind == kBlockStart) {
    block_ = &open_[ReadId(body)];
    LimitHeld();
  } else if (kind == kBlockStop) {
    block_ = nullptr;
  } else if (kind == kOpenAbort) {
    const uint32_t xid = ReadId(body);
    AbortOpen(xid, ReadId(body));
  } else {
    const uint32_t xid = kind == kOpenCommit ? ReadId(body) : 0;
    body.Skip(9);  // Flags, and where the commit's record starts.
    const uint64_t end = body.Big(8);
    in_transaction_ = false;
    kind == kOpenCommit ? CommitOpen(xid, end) : Advance(end);
  }
  return {};
}

Status PgoutputDecoder::Decode(std::string_view message) {
  while (ReportHeld()) continue;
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
    case kCommit:
    case kBlockStart:
    case kBlockStop:
    case kOpenCommit:
    case kOpenAbort:
      KS_TRY(DecodeBoundary(kind, body));
      break;
    default:
      KS_TRY(DecodeContent(kind, body));
      if (block_ != nullptr && block_->rows.bytes() > room_) LimitHeld();
  }
  return body.ok() ? Status() : Error{"a pgoutput message is cut short"};
}

}  // namespace keysieve::postgres
