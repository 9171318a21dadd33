#include "cli/row_sample.h"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace keysieve {
namespace {

constexpr size_t kKeysPerRead = 100;

// Of a row that has one column.
Result<RowSample::Value> ValueIn(const Result<std::string>& json) {
  using enum RowSample::Value::Kind;
  KS_TRY(json);
  boost::json::error_code error;
  const boost::json::value row = boost::json::parse(*json, error);
  if (!row.is_object() || row.get_object().empty()) return Error{"a row cannot be read"};
  const boost::json::value& value = row.get_object().begin()->value();
  if (value.is_string()) return RowSample::Value{kText, std::string(value.get_string())};
  const auto kind = value.is_null() ? kNull : value.is_bool() ? kBoolean : kNumber;
  return RowSample::Value{kind, boost::json::serialize(value)};
}

}  // namespace

Result<RowSample> RowSample::Take(Database& database, const TableSpec& spec) {
  constexpr size_t kMostVisits = 20;  // A page may have few keys, as when they repeat.
  RowSample sample(database, spec);
  KS_ASSIGN(const auto source, database.Open(spec));
  std::map<std::string, Key> seen;
  size_t visits = 0;
  const auto visit = [&](std::span<const Key> keys) {
    for (const Key& key : keys) {
      if (seen.size() < kMostRows) seen.try_emplace(key.id, key);
    }
    sample.is_whole_table_ = seen.size() < kMostRows && ++visits < kMostVisits;
    return sample.is_whole_table_;
  };
  const Status scanned = source->Scan(visit, {}).status();
  if (sample.is_whole_table_) KS_TRY(scanned);
  for (auto& [id, key] : seen) sample.keys_.push_back(std::move(key));
  return sample;
}

Result<RowSample::Values> RowSample::Read(const std::string& column,
                                          const std::string& where) const {
  TableSpec spec = spec_;
  spec.columns = {column};
  spec.where = where;
  KS_ASSIGN(const auto source, database_->Open(spec));
  Values values;
  for (size_t at = 0; at < keys_.size(); at += kKeysPerRead) {
    KS_ASSIGN(const ReadResult read,
              source->Read(keys().subspan(at, std::min(kKeysPerRead, keys_.size() - at))));
    for (const StoredRow& row : read.rows) {
      Result<Value> value = ValueIn(row.json);
      if (value.ok()) values[row.key.id] = std::move(*value);
    }
  }
  return values;
}

}  // namespace keysieve
