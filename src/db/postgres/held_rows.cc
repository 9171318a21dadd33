#include "db/postgres/held_rows.h"

#include "base/byte_reader.h"

namespace keysieve::postgres {
namespace {

// Any other record is a row, and starts with its RowChange::Kind.
enum Record : char { kShape = 'S', kRun = 'R' };

// In place of a cell's length.
constexpr uint64_t kNull = 0xffff;
constexpr uint64_t kUnchanged = 0xfffe;

constexpr size_t kPageBytes = 128 << 10;
constexpr size_t kBytesOfASetEntry = 48;

// Returns false if a cell is too long.
bool WriteTuple(const std::vector<Cell>& cells, const std::vector<size_t>& kept, ByteWriter& out) {
  if (cells.empty()) return true;
  for (const size_t column : kept) {
    const auto& [state, text] = cells[column];
    if (text.size() >= kUnchanged) return false;
    const uint64_t no_text = state == Cell::State::kNull ? kNull : kUnchanged;
    out.Little(state == Cell::State::kText ? text.size() : no_text, 2).Bytes(text);
  }
  return true;
}

std::vector<Cell> ReadTuple(ByteReader& page, size_t columns) {
  std::vector<Cell> cells(columns);
  for (Cell& cell : cells) {
    const uint64_t length = page.Little(2);
    if (length == kUnchanged) cell.state = Cell::State::kUnchangedToast;
    if (length < kUnchanged) cell = {Cell::State::kText, page.Bytes(length)};
  }
  return cells;
}

Relation ReadShape(ByteReader& page) {
  Relation shape{static_cast<uint32_t>(page.Little(4))};
  while (page.Byte() != 0) shape.columns.push_back({std::string(page.Sized()), page.Byte() != 0});
  return shape;
}

}  // namespace

void HeldRows::Describe(const Relation& relation, const std::set<std::string>& key_columns) {
  std::vector<size_t>& kept = kept_columns_[relation.oid];
  kept.clear();
  ByteWriter record;
  record.Little(kShape, 1).Little(relation.oid, 4);
  for (size_t i = 0; i < relation.columns.size(); ++i) {
    const auto& [name, in_identity] = relation.columns[i];
    if (!key_columns.contains(name)) continue;
    kept.push_back(i);
    record.Little(1, 1).Sized(name).Little(in_identity ? 1 : 0, 1);
  }
  if (!kept.empty()) Append(record.Little(0, 1));
}

void HeldRows::Add(uint32_t writer, const RowChange& change) {
  const uint32_t oid = change.relation.oid;
  touched_.insert(oid);
  const auto kept = kept_columns_.find(oid);
  if (kept == kept_columns_.end() || kept->second.empty()) lost_.insert(oid);
  if (lost_.contains(oid)) return;

  const Run run(writer, oid);
  ByteWriter record;
  if (run != added_run_) record.Little(kRun, 1).Little(writer, 4).Little(oid, 4);
  record.Little(static_cast<uint8_t>(change.kind), 1).Little(change.before.empty() ? 0 : 1, 1);
  if (!WriteTuple(change.before, kept->second, record) ||
      !WriteTuple(change.after, kept->second, record)) {
    lost_.insert(oid);
    return;
  }
  Append(record);
  added_run_ = run;
}

void HeldRows::Append(const ByteWriter& record) {
  const std::string& bytes = record.bytes();
  if (pages_.empty() || pages_.back().size() + bytes.size() > kPageBytes) {
    if (!pages_.empty()) pages_.back().shrink_to_fit();
    pages_.emplace_back();
  }
  pages_.back() += bytes;
  bytes_ += bytes.size();
}

void HeldRows::RollBack(uint32_t writer) {
  if (!pages_.empty() && rolled_back_.insert(writer).second) bytes_ += kBytesOfASetEntry;
}

void HeldRows::Drop() {
  lost_ = touched_;
  kept_columns_.clear();  // Their shapes were in the pages.
  rolled_back_.clear();
  pages_.clear();
  added_run_.reset();
  bytes_ = 0;
}

bool HeldRows::TakeSome(const std::function<void(const RowChange&)>& visit) {
  if (pages_.empty()) return false;
  for (ByteReader page(pages_.front()); !page.empty();) {
    const char record = static_cast<char>(page.Byte());
    if (record == kShape) {
      const Relation shape = ReadShape(page);
      shapes_[shape.oid] = shape;
    } else if (record == kRun) {
      taken_run_.first = static_cast<uint32_t>(page.Little(4));
      taken_run_.second = static_cast<uint32_t>(page.Little(4));
    } else {
      RowChange change{static_cast<RowChange::Kind>(record), shapes_.at(taken_run_.second)};
      const size_t columns = change.relation.columns.size();
      if (page.Byte() != 0) change.before = ReadTuple(page, columns);
      if (change.kind != RowChange::Kind::kDelete) change.after = ReadTuple(page, columns);
      if (!rolled_back_.contains(taken_run_.first)) visit(change);
    }
  }
  pages_.pop_front();
  return true;
}

}  // namespace keysieve::postgres
