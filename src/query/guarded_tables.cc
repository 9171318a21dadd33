#include "query/guarded_tables.h"

#include <algorithm>

#include "base/text.h"
#include "key/composite.h"
#include "query/implication.h"
#include "query/key_values.h"

namespace keysieve::query {
namespace {

using namespace std::chrono_literals;

Refusal Uncovered(const Guard& guard, std::string_view why, Duration pause = kPauseWithoutGuard) {
  return {Cat("guard ", guard.options().name, ": ", why), pause, true};
}

// Each way to take one value of each part. Empty if they are too many, or one is malformed.
std::vector<std::string> Combined(const KeyCodec& codec,
                                  std::vector<std::vector<std::string>> parts) {
  size_t count = 1;
  for (const auto& part : parts) count = std::min(count * part.size(), kMaxKeysPerRequest + 1);
  std::vector<std::string> keys;
  std::vector<std::string> spellings(parts.size());
  size_t bytes = 0;
  for (size_t way = 0; way < count && count <= kMaxKeysPerRequest; ++way) {
    for (size_t i = 0, rest = way; i < parts.size(); rest /= parts[i++].size())
      spellings[i] = parts[i][rest % parts[i].size()];
    bytes += keys.emplace_back(JoinSpellings(spellings)).size();
    if (Key key; bytes > 256 << 10 || !codec.Parse(keys.back(), key).ok()) return {};
  }
  return keys;
}

// Fills in the probe's keys, or says why not. A refusal for the sake of a parameter has no pause:
// whoever chooses the parameters could otherwise turn the guard off.
std::optional<Refusal> FindKeys(const Session& session, const Select& select, Probe& probe) {
  const Guard& guard = *probe.guard;
  const Result<NamedTable> table = FindTable(session, probe.table, *probe.source);
  if (!table.ok()) return Uncovered(guard, table.error().message);
  if (guard.options().consistency == Consistency::kNoFeed)
    return Uncovered(guard, R"(with feed = "none", it may lack new rows)");

  const auto codecs = probe.source->codec().parts();
  std::vector<std::vector<std::string>> parts(codecs.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const NamedTable::KeyColumn& column = table->key[i];
    bool bound = false;
    for (const Term& term : select.where.terms) {
      if (term.kind != Term::Kind::kIn || !select.IsOf(term.column, probe.table, column.name))
        continue;
      bound = true;
      const auto is_carried = [&](const Value& value) {
        return value.kind != Value::Kind::kText || session.Carries(value.text);
      };
      if (std::ranges::all_of(term.values, is_carried) &&
          AddEqualKeys(select.product, codecs[i], column, term, parts[i])) {
        break;
      }
      parts[i].clear();
    }
    if (!bound)
      return Uncovered(guard, Cat("the WHERE does not bind ", column.name, " by = or IN"));
  }
  if (!table->condition.empty()) {
    const Term condition = ParseCondition(table->condition, select.product);
    if (!Implies(select, probe.table, condition)) {
      const bool could = Implies(select, probe.table, condition, Parameters::kWhateverFits);
      return Uncovered(guard, "the WHERE does not plainly imply the guard's where",
                       could ? 0s : kPauseWithoutGuard);
    }
  }
  probe.keys = Combined(probe.source->codec(), std::move(parts));
  if (!probe.keys.empty()) return std::nullopt;
  return Uncovered(guard, "the key had a value that only the database can compare", 0s);
}

}  // namespace

void GuardedTables::Add(Guard& guard) {
  if (guard.options().sharded()) return sharded_.push_back(&guard);
  const std::string name = Lower(guard.options().table.table);
  by_table_.emplace(name, &guard);
  if (const size_t dot = name.find('.'); dot != std::string::npos)
    by_table_.emplace(name.substr(dot + 1), &guard);
}

std::vector<Probe> GuardedTables::ProbesFor(const Session& session, const Select& select,
                                            Refusal& refusal) const {
  std::vector<Probe> probes;
  std::optional<Refusal> mildest;
  const auto try_guard = [&](Guard& guard, const TableUse& table) {
    const auto [evidence, view] = guard.Observe();
    if (guard.options().sharded() && view->source->TablesNamed(table.name).empty()) return;
    Probe probe{&guard, view->source, table};
    auto refused = evidence.trusted()
                       ? FindKeys(session, select, probe)
                       : Refusal{Cat("guard ", guard.options().name, " is not trusted now"), 1s,
                                 false, &guard};
    if (!refused) return probes.push_back(std::move(probe));
    if (!mildest || refused->pause < mildest->pause) mildest = std::move(refused);
  };
  for (const TableUse& table : select.tables) {
    const auto [first, last] = by_table_.equal_range(Lower(table.name));
    for (auto each = first; each != last; ++each) try_guard(*each->second, table);
    for (Guard* guard : sharded_) try_guard(*guard, table);
  }
  if (probes.empty())
    refusal = mildest.value_or(Refusal{"no guard has its table", kPauseWithoutGuard, true});
  return probes;
}

Result<NamedTable> FindTable(const Session& session, const TableUse& use, const Source& source) {
  Error why{"it has no such table"};
  for (NamedTable& table : source.TablesNamed(use.name)) {
    const Status means =
        session.Means(use.name.empty() ? TableUse{.name = table.name} : use, table);
    if (means.ok()) return std::move(table);
    why = means.error();
  }
  return why;
}

}  // namespace keysieve::query
