#include "db/mysql/link.h"

#include "base/text.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

// For the checks that cost the server several fences each. A little under the second between an
// idle feed's fences, so that none of those skips them.
constexpr Duration kDearCheckInterval = 900ms;

}  // namespace

Status Link::Open() {
  const MutexLock lock(mutex_);
  KS_ASSIGN(control_, client_.Connect());
  control_->CheckServerOnlyBehindProxy();
  KS_ASSIGN(const RoleReader reader, RoleReader::For(*control_, client_.endpoint()));
  role_ = std::make_unique<RoleReader>(reader);
  sources_read_at_ = SystemClock().Now();
  KS_ASSIGN(const Role role, role_->Read());
  KS_TRY(Require(role));
  unlogged_position_ = role.unlogged_position;
  KS_ASSIGN(const auto resets, control_->SelectOne("SHOW GLOBAL STATUS LIKE 'Com_reset'"));
  resets_ = resets.back();
  KS_ASSIGN(dump_, client_.Connect());
  if (dump_->home() != control_->home()) return Error{"the server has just changed"};
  names_.emplace(control_->server(), std::bind_front(&Link::Ask, this));
  return {};
}

Result<BinlogHead> Link::AskForHead(Duration timeout) {
  const MutexLock lock(mutex_);
  if (!control_->reusable()) {
    return Error{"the server closed the connection, or the address now leads to another server"};
  }
  const TimePoint now = SystemClock().Now();
  if (now - sources_read_at_ > kDearCheckInterval) {
    KS_ASSIGN(const Role role, role_->ReadSources(timeout));
    KS_TRY(Require(role));
    if (!control_->server().mariadb && role.unlogged_position != unlogged_position_)
      return FailWithGap(kReplicated);
    sources_read_at_ = now;
  }
  const BinlogPosition applied = progress_.applied().position;
  const bool count_resets = MayMissReset(applied, now);
  head_asked_at_ = now;
  if (count_resets) resets_read_at_ = now;

  // Waking the server is most of the cost, so all goes in one round trip. On a Galera node a
  // SELECT first waits for what the other nodes have committed.
  const std::string state_sql = StateStatement(count_resets);
  Rows position;
  Rows state;
  std::vector<Connection::Step> steps;
  if (role_->in_galera()) steps.push_back({"SELECT 1"});
  steps.push_back({HeadStatement(*control_), KeepIn(position)});
  if (!state_sql.empty()) steps.push_back({state_sql, KeepIn(state)});
  KS_TRY(control_->Run(Isolation::kCommitted, steps, timeout));
  if (!state_sql.empty()) KS_TRY(CheckState(state, count_resets));
  KS_ASSIGN(BinlogHead head, ParseHead(position));
  if (head.position < applied) return FailWithGap(kWasReset);
  return head;
}

Result<Rows> Link::Ask(const std::string& sql) {
  const MutexLock lock(mutex_);
  return control_->Select(sql);
}

Error Link::FailWithGap(std::string reason) {
  unresumable_ = true;
  return Error{std::move(reason)};
}

Status Link::Require(const Role& role) {
  client_.demoted = role.behind;
  return role.unfit.empty() ? Status() : FailWithGap(role.unfit);
}

// A RESET shows as a position that goes back, unless the new log has grown to the old one's very
// length since the last fence. That takes the first file, and a short one or a long pause.
bool Link::MayMissReset(const BinlogPosition& applied, TimePoint now) const {
  constexpr uint64_t kShortLogBytes = 256 << 10;
  return applied.file.ends_with(".000001") &&
         (applied.offset < kShortLogBytes || now - head_asked_at_ > 50ms ||
          now - resets_read_at_ > kDearCheckInterval);
}

// A switchover makes the old primary read-only, and may leave its connections open. So the
// statement gives no row on a server that is read-only. Else its row ends in the count of resets,
// and on MariaDB starts with the unlogged position. Empty if there is nothing to ask.
std::string Link::StateStatement(bool count_resets) const {
  const bool mariadb = control_->server().mariadb;
  const bool unlogged = mariadb && !role_->logs_replicated();
  if (!count_resets && !unlogged && !role_->minds_read_only()) return "";
  const char* fit = role_->minds_read_only() ? "@@GLOBAL.read_only IN ('0', 'OFF')" : "TRUE";
  const char* select = unlogged ? "SELECT @@gtid_slave_pos" : "SELECT ''";
  if (!count_resets) return Cat(select, " FROM DUAL WHERE ", fit);
  if (!mariadb) return Cat("SHOW GLOBAL STATUS WHERE Variable_name = 'Com_reset' AND ", fit);
  return Cat(select, ", VARIABLE_VALUE FROM information_schema.GLOBAL_STATUS",
             " WHERE VARIABLE_NAME = 'COM_RESET' AND ", fit);
}

Status Link::CheckState(const Rows& state, bool count_resets) {
  if (state.empty()) return Require(RoleReader::ReadOnly());
  if (control_->server().mariadb && state[0].front() != unlogged_position_)
    return FailWithGap(kReplicated);
  if (count_resets && state[0].back() != resets_) return FailWithGap(kWasReset);
  return {};
}

}  // namespace keysieve::mysql
