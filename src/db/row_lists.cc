#include "db/row_lists.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "guard/ranked_rows.h"

namespace keysieve {
namespace {

std::string TooManyToTest(const SqlTable& table) {
  const std::vector<std::string> columns(table.where_columns.begin(), table.where_columns.end());
  return Cat("more than ", FormatCount(table.MostTested()),
             " rows to test against where; make an index of the key followed by ",
             Join(columns, ", "));
}

Result<std::string> Ranked(std::span<const StoredRow> rows) {
  std::vector<RankedRow> ranked;
  for (const StoredRow& row : rows) {
    KS_TRY(row.json);
    ranked.push_back({row.rank, *row.json});
  }
  return JoinRankedRows(ranked);
}

Result<std::string> ListOf(const SqlTable& table, std::span<const StoredRow> rows, bool cut_short) {
  if (const size_t most = table.spec.max_rows; rows.size() > most) {
    return Error{Cat("the key has more than ", FormatCount(most), " rows, which is max_rows",
                     table.tests_rows ? ", or " + TooManyToTest(table) : "")};
  }
  if (cut_short) {
    return Error{Cat("the key's rows are over the limit of ", FormatLimit(kMaxReadBytes),
                     " for a list; serve fewer columns")};
  }
  if (table.spec.is_shard) return Ranked(rows);
  std::string list;
  for (const StoredRow& row : rows) {
    KS_TRY(row.json);
    list.append(list.empty() ? "[" : ",").append(*row.json);
  }
  return list + "]";
}

void Append(ReadResult more, ReadResult& result) {
  std::ranges::move(more.rows, std::back_inserter(result.rows));
  std::ranges::move(more.unsettled, std::back_inserter(result.unsettled));
  if (more.may_lack_rows) result.may_lack_rows = more.may_lack_rows;
  result.cut_short |= more.cut_short;
  result.statements += more.statements;
}

// No two of `keys` have one id.
Result<ReadResult> Gather(const SqlTable& table, std::span<const Key> keys, Pick pick,
                          const ReadPicked& read) {
  KS_ASSIGN(ReadResult result, read(keys, pick));
  std::vector<StoredRow> rows = std::exchange(result.rows, {});
  const bool cut_short = keys.size() == 1 && std::exchange(result.cut_short, false);
  // The last list may be incomplete. Its key is read again, with those that follow it.
  if (result.cut_short && !rows.empty()) {
    std::erase_if(rows,
                  [last = rows.back().key.id](const auto& row) { return row.key.id == last; });
  }

  std::map<std::string_view, std::vector<StoredRow>> lists;
  for (const Key& key : keys) lists[key.id];
  // The feed names a row by its own id, so a list with a row of another id is not cached.
  bool has_strangers =
      !std::ranges::all_of(result.unsettled, [&](const auto& id) { return lists.contains(id); });
  for (StoredRow& row : rows) {
    const auto list = lists.find(row.key.id);
    if (list == lists.end() && keys.size() > 1) {
      result.rows.push_back(std::move(row));  // Which has each key read alone.
      return result;
    }
    has_strangers |= list == lists.end();
    (list == lists.end() ? lists.begin() : list)->second.push_back(std::move(row));
  }

  std::vector<Key> crowded;
  for (const Key& key : keys) {
    if (has_strangers || !key.exact) result.unsettled.push_back(key.id);
    std::vector<StoredRow>& list = lists[key.id];
    if (list.empty() && table.tests_rows && pick == Pick::kFirst && !result.cut_short) {
      result.rows.push_back({key, Error{"the key has " + TooManyToTest(table)}});
    }
    if (list.empty()) continue;
    if (table.spec.all_rows) {
      result.rows.push_back({key, ListOf(table, list, cut_short)});
    } else if (pick == Pick::kSome && (cut_short || list.size() == table.MostRows(pick))) {
      crowded.push_back(key);
    } else {
      result.rows.push_back(
          {key, table.spec.is_shard ? Ranked({list.data(), 1}) : std::move(list[0].json)});
    }
  }
  if (crowded.empty()) return result;
  KS_ASSIGN(ReadResult firsts, Gather(table, crowded, Pick::kFirst, read));
  Append(std::move(firsts), result);
  return result;
}

}  // namespace

Result<ReadResult> ReadLists(const SqlTable& table, std::span<const Key> keys,
                             const ReadPicked& read) {
  std::vector<Key> distinct(keys.begin(), keys.end());
  std::ranges::sort(distinct, {}, &Key::id);
  distinct.erase(std::ranges::unique(distinct, {}, &Key::id).begin(), distinct.end());
  const bool at_once = table.ordered && !table.spec.all_rows && !table.tests_rows;
  return Gather(table, distinct, at_once ? Pick::kFirst : Pick::kSome, read);
}

}  // namespace keysieve
