#include "db/postgres/followers.h"

#include <algorithm>

#include "base/text.h"

namespace keysieve::postgres {

std::optional<Key> KeyFromText(const KeyCodec& codec, std::string_view text) {
  if (codec.type() == KeyType::kText) return codec.FromStored(text);
  if (codec.type() == KeyType::kBinary) {
    const auto bytes = text.starts_with("\\x") ? FromHex(text.substr(2)) : std::nullopt;
    return bytes ? std::optional(codec.FromStored(*bytes)) : std::nullopt;
  }
  Key key;
  return codec.Parse(text, key).ok() ? std::optional(std::move(key)) : std::nullopt;
}

void Followers::Add(ChangeSink& sink, Watch watch) {
  const std::lock_guard lock(mutex_);
  // No fence may have come between a change and this renewal.
  const auto old = watches_.find(&sink);
  if (old != watches_.end() && old->second.fingerprint != watch.fingerprint)
    sink.OnGap(watch.table + " was altered");
  if (old == watches_.end()) in_doubt_.Widen();  // Its keys were not noted.
  watches_.insert_or_assign(&sink, std::move(watch));
  if (position_) sink.OnPosition(*position_);
}

void Followers::Remove(ChangeSink& sink) {
  const std::lock_guard lock(mutex_);
  watches_.erase(&sink);
}

void Followers::Restart(uint64_t segment) {
  const std::lock_guard lock(mutex_);
  segment_ = segment;
  position_.reset();
  in_doubt_.Clear();
}

void Followers::ForEach(const std::function<Status(ChangeSink&, const Watch&)>& visit) {
  const std::lock_guard lock(mutex_);
  std::erase_if(watches_, [&](const auto& entry) {
    const Status status = visit(*entry.first, entry.second);
    if (!status.ok()) entry.first->OnGap(status.error().message);
    return !status.ok();
  });
}

void Followers::LoseAll(const std::string& reason) {
  ForEach([&](ChangeSink&, const Watch&) { return Error{reason}; });
}

std::vector<std::string> Followers::Tables() {
  const std::lock_guard lock(mutex_);
  std::set<std::string> tables;
  for (const auto& [sink, watch] : watches_) tables.insert(watch.table);
  return {tables.begin(), tables.end()};
}

void Followers::LoseUnless(const std::string& table, std::string_view fingerprint) {
  ForEach([&](ChangeSink&, const Watch& watch) -> Status {
    if (watch.table != table || watch.fingerprint == fingerprint) return {};
    return Error{table + ", its partitions or its publication were altered, renamed or dropped"};
  });
}

void Followers::OnBegin(uint32_t xid) {
  in_doubt_.Begin(xid);
  const std::lock_guard lock(mutex_);
  position_.reset();
}

void Followers::OnPosition(uint64_t lsn) {
  const std::lock_guard lock(mutex_);
  position_ = {segment_, lsn};
  for (const auto& [sink, watch] : watches_) sink->OnPosition(*position_);
}

void Followers::OnTruncate(uint32_t relation) {
  ForEach([&](ChangeSink&, const Watch& watch) {
    return watch.relations.contains(relation) ? Error{watch.table + " was truncated"} : Status();
  });
}

void Followers::OnRow(const RowChange& change) {
  ForEach([&](ChangeSink& sink, const Watch& watch) {
    return watch.relations.contains(change.relation.oid) ? Deliver(change, watch, sink) : Status();
  });
}

Status Followers::Deliver(const RowChange& change, const Watch& watch, ChangeSink& sink) {
  using State = Cell::State;
  const auto& columns = change.relation.columns;
  const auto column = std::ranges::find(columns, watch.column, &Relation::Column::name);
  if (column == columns.end())
    return Error{Cat("a change to ", watch.table, " came without its key")};
  const size_t at = column - columns.begin();
  Cell after = change.after.empty() ? Cell() : change.after[at];
  Cell before;
  bool knows_before = true;
  if (change.kind != RowChange::Kind::kInsert) {
    if (column->in_identity) before = change.before.empty() ? after : change.before[at];
    knows_before = column->in_identity && before.state != State::kUnchangedToast;
    if (after.state == State::kUnchangedToast) after = before;
  } else if (after.state == State::kUnchangedToast) {
    return Error{Cat("an insert into ", watch.table, " came without its key")};
  }

  std::vector<Change> changes;
  const auto add = [&](Change::Kind kind, const Cell& cell) {
    if (cell.state != State::kText) return true;
    auto key = KeyFromText(watch.codec, cell.text);
    if (key) changes.push_back({kind, std::move(*key), /*counted=*/knows_before});
    return key.has_value();
  };
  const bool kept = before.state == after.state && before.text == after.text;
  if (!(kept ? add(Change::Kind::kUpdate, after)
             : add(Change::Kind::kDelete, before) && add(Change::Kind::kInsert, after))) {
    return Error{Cat("the key of ", watch.table, " has changed its type")};
  }
  // Before the sink, so that a read which starts after the change knows of the doubt.
  for (const Change& known : changes) in_doubt_.Touch(known.key);
  if (!knows_before) in_doubt_.TouchAll();
  sink.OnChanges(changes);
  if (!knows_before) sink.OnUnknownRows();
  return {};
}

}  // namespace keysieve::postgres
