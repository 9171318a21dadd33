#include "daemon/check_guards.h"

#include <algorithm>
#include <future>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "db/table_pattern.h"
#include "shard/key_agreement.h"
#include "shard/shard_router.h"

namespace keysieve {
namespace {

// The shards in one database whose keys are of one kind.
struct Kin {
  std::string database;
  std::vector<std::string> tables;
  std::shared_ptr<Source> source;  // Of the first.
};

// What one database has of a sharded guard.
struct Shards {
  bool listed = false;
  std::set<std::string> matched;  // Patterns.
  std::map<std::string, Kin> by_kind;
  std::map<std::string, std::string> by_origin;
};

struct Checked {
  Findings findings;
  std::map<const GuardOptions*, Shards> shards;
};

Result<std::vector<std::string>> List(Database& database, const GuardOptions& guard,
                                      Shards& shards) {
  KS_ASSIGN(auto tables, database.ListTables(guard.tables));
  for (const std::string& pattern : guard.tables) {
    KS_ASSIGN(const auto its,
              guard.tables.size() == 1 ? tables : database.ListTables({&pattern, 1}));
    if (!its.empty()) shards.matched.insert(pattern);
  }
  shards.listed = true;
  return tables;
}

Checked CheckDatabase(const std::string& name, Database& database, bool follow_log,
                      std::span<const GuardOptions> guards, bool need_rows) {
  Checked checked;
  Findings& findings = checked.findings;
  std::vector<TableSpec> specs;
  std::vector<const GuardOptions*> owners;
  for (const GuardOptions& guard : guards) {
    if (std::ranges::count(guard.databases, name) == 0) continue;
    if (!guard.sharded()) {
      specs.push_back(guard.table);
    } else if (const auto tables = List(database, guard, checked.shards[&guard]);
               findings.Require(tables.status())) {
      for (const std::string& table : *tables) specs.push_back(guard.ShardSpec(table));
    }
    owners.resize(specs.size(), &guard);
  }

  Findings unfit;
  const auto on_opened = [&](size_t i, const std::shared_ptr<Source>& source) {
    unfit.Require(CheckFit(*owners[i], *source));
    if (need_rows && !source->row_error().empty()) unfit.Block(source->row_error());
    if (!owners[i]->sharded()) return;
    Shards& shards = checked.shards[owners[i]];
    shards.by_origin[source->origin()] = ShardName(name, specs[i].table);
    shards.by_kind.try_emplace(source->key_kind(), Kin{name, {}, source})
        .first->second.tables.push_back(specs[i].table);
  };
  findings.Append(database.Check(specs, follow_log, on_opened));
  findings.Append(unfit);
  return checked;
}

// The kind of key that most tables have is taken to be the right one.
void CheckAgreement(const std::string& label, std::span<const Shards* const> all,
                    Findings& findings) {
  constexpr size_t kMostNamed = 10;
  std::map<std::string, size_t> votes;
  for (const Shards* shards : all) {
    for (const auto& [kind, kin] : shards->by_kind) votes[kind] += kin.tables.size();
  }
  std::multimap<size_t, const Kin*, std::greater<>> by_votes;
  for (const Shards* shards : all) {
    for (const auto& [kind, kin] : shards->by_kind) by_votes.emplace(votes[kind], &kin);
  }
  KeyAgreement agreement;
  for (const auto& [count, kin] : by_votes) {
    const size_t named = std::min(kin->tables.size(), kMostNamed);
    std::string tables = Join({kin->tables.data(), named}, ", ");
    const Status admitted = agreement.Admit(
        kin->database, kin == by_votes.begin()->second ? kin->tables[0] : tables, *kin->source);
    if (admitted.ok()) continue;
    const size_t others = kin->tables.size() - named;
    findings.Block(Cat(label, admitted.error().message,
                       others == 0 ? "" : Cat(" (", others, " more differ)")));
  }
}

void CheckShards(const GuardOptions& guard, std::span<const Shards* const> all,
                 Findings& findings) {
  const std::string label = Cat("guard ", guard.name, ": ");
  CheckAgreement(label, all, findings);
  std::set<std::string> matched;
  std::map<std::string, std::string> by_origin;
  for (const Shards* shards : all) {
    matched.insert(shards->matched.begin(), shards->matched.end());
    for (const auto& [origin, name] : shards->by_origin) {
      const auto [first, is_new] = by_origin.emplace(origin, name);
      if (is_new) continue;
      return findings.Block(
          Cat(label, name, " is the same table as ", first->second, "; list each server once"));
    }
  }
  if (by_origin.size() > kMostUnlikelyShards && !guard.filter) {
    findings.Warn(Cat(label, "without a filter, each cache miss reads every shard, and with over ",
                      kMostUnlikelyShards, " of them all but one a second get 503"));
  }
  if (!std::ranges::all_of(all, &Shards::listed)) return;
  for (const std::string& pattern : guard.tables) {
    if (matched.contains(pattern)) continue;
    const std::string text =
        Cat(label, "no table matches ", Quote(pattern, '"'), " in ", Join(guard.databases, " or "));
    HasWildcard(pattern) && !matched.empty() ? findings.Warn(text) : findings.Block(text);
  }
  for (size_t i = 0; i < all.size() && !matched.empty(); ++i) {
    if (all[i]->matched.empty())
      findings.Warn(Cat(label, "database ", guard.databases[i], " has none of its tables"));
  }
}

}  // namespace

Findings CheckGuards(const Config& config, std::span<const GuardOptions> guards,
                     const std::function<Database&(const std::string& name)>& database_of,
                     bool need_rows) {
  std::map<std::string, std::future<Checked>> running;
  for (const GuardOptions& guard : guards) {
    for (const std::string& name : guard.databases) {
      if (running.contains(name)) continue;
      running[name] =
          std::async(std::launch::async, CheckDatabase, name, std::ref(database_of(name)),
                     config.databases.at(name).follow_log, guards, need_rows);
    }
  }
  Findings findings;
  std::map<std::string, Checked> checked;
  for (auto& [name, result] : running) {
    const Findings& its = (checked[name] = result.get()).findings;
    const std::string label = config.names_databases() ? Cat("database ", name, ": ") : "";
    for (const std::string& text : its.blockers) findings.Block(label + text);
    for (const std::string& text : its.warnings) findings.Warn(label + text);
    if (!config.databases.at(name).follow_log) findings.Warn(Cat(label, kNoFeedWarning));
  }
  for (const GuardOptions& guard : guards) {
    if (!guard.sharded()) continue;
    std::vector<const Shards*> all;
    all.reserve(guard.databases.size());
    for (const std::string& name : guard.databases) all.push_back(&checked[name].shards[&guard]);
    CheckShards(guard, all, findings);
  }
  return findings;
}

Status Heed(const Findings& findings) {
  constexpr size_t kMostWarnings = 50;
  const auto more = [](size_t count) {
    return count == 0 ? "" : Cat(" (keysieve doctor shows ", count, " more)");
  };
  if (!findings.blockers.empty())
    return Error{findings.blockers[0] + more(findings.blockers.size() - 1)};
  const size_t shown = std::min(findings.warnings.size(), kMostWarnings);
  for (size_t i = 0; i < shown; ++i)
    LogWarning(findings.warnings[i] + more(i + 1 == shown ? findings.warnings.size() - shown : 0));
  return {};
}

}  // namespace keysieve
