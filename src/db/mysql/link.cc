#include "db/mysql/link.h"

#include <thread>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

// For the checks that cost the server several fences each. A little under the second between an
// idle feed's fences, so that none of those skips them.
constexpr Duration kDearCheckInterval = 900ms;

Result<std::string> CountResets(Connection& connection) {
  KS_ASSIGN(const auto row, connection.SelectOne("SHOW GLOBAL STATUS LIKE 'Com_reset'"));
  return row.back();
}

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
  in_galera_ = role_->in_galera();
  KS_ASSIGN(resets_, CountResets(*control_));
  KS_ASSIGN(dump_, client_.Connect());
  if (dump_->home() != control_->home()) return Error{"the server has just changed"};
  names_.emplace(control_->server(), std::bind_front(&Link::Ask, this));
  return {};
}

Status Link::CheckOver(Connection& other) const {
  if (other.home() != dump_->home()) return Error{"the server has just changed"};
  KS_ASSIGN(const Role role, ReadRole(other, client_.endpoint()));
  if (!role.unfit.empty()) return Error{role.unfit};
  if (role.unlogged_position != unlogged_position_) return Error{kReplicated};
  KS_ASSIGN(const std::string resets, CountResets(other));
  return resets == resets_ ? Status() : Error{kWasReset};
}

// A late answer is waited for without the lock, so that each caller keeps to its own time.
Result<std::optional<BinlogHead>> Link::AskForHead(TimePoint since, TimePoint until,
                                                   Duration timeout) {
  for (MutexLock lock(mutex_);;) {
    KS_TRY(progress_.status());
    if (answer_asked_at_ > since) return std::optional(answer_);
    if (!question_) KS_TRY(EndOn(Pose(timeout)));
    if (question_) {
      const TimePoint late_at = std::min(until, question_->asked_at + 20ms);
      KS_TRY(EndOn(AwaitAnswer(late_at - SystemClock().Now())));
    }
    if (!question_) continue;
    if (SystemClock().Now() >= until) return std::optional<BinlogHead>();
    lock.unlock();
    std::this_thread::sleep_for(1ms);
    lock.lock();
  }
}

Status Link::EndOn(Status status) {
  if (status.ok()) return status;
  progress_.End(status.error());
  dump_->Interrupt();
  return progress_.status();
}

Status Link::Pose(Duration timeout) {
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
  const bool count_resets = MayMissReset(applied, now + 1ms);

  // Waking the server is most of the cost, so all goes in one round trip. On a Galera node a
  // SELECT first waits for what the other nodes have committed.
  const std::string state_sql = StateStatement(count_resets);
  Question& question = question_.emplace(Question{now, applied, count_resets});
  std::vector<Connection::Step>& steps = question.steps;
  if (in_galera_) steps.push_back({"SELECT 1"});
  steps.push_back({HeadStatement(*control_), KeepIn(question.position)});
  if (!state_sql.empty()) steps.push_back({state_sql, KeepIn(question.state)});
  question.asks_state = !state_sql.empty();
  if (is_direct()) return control_->Post(steps);
  return TakeAnswer(control_->Run(Isolation::kCommitted, steps, timeout));
}

// Leaves the question open, unless it has been for too long.
Status Link::AwaitAnswer(Duration wait) {
  if (control_->AwaitAnswer(wait)) return TakeAnswer(control_->Collect(question_->steps));
  const TimePoint asked_at = question_->asked_at;
  const Duration limit = (excused_at_.load() > asked_at ? 10 : 1) * client_.endpoint().timeout;
  if (SystemClock().Now() < asked_at + limit) return {};
  return Error{Cat("the server did not answer in ", Milliseconds(limit), " ms")};
}

Status Link::TakeAnswer(const Status& read) {
  const Question question = *std::exchange(question_, std::nullopt);
  KS_TRY(read);
  if (question.asks_state) KS_TRY(CheckState(question.state, question.count_resets));
  const bool counts_late =
      !question.count_resets && MayMissReset(question.applied, SystemClock().Now());
  if (counts_late) {
    KS_ASSIGN(const std::string resets, CountResets(*control_));
    if (resets != resets_) return FailWithGap(kWasReset);
  }
  head_asked_at_ = question.asked_at;
  if (question.count_resets || counts_late) resets_read_at_ = question.asked_at;
  KS_ASSIGN(BinlogHead head, ParseHead(question.position));
  if (head.position < question.applied) return FailWithGap(kWasReset);
  answer_ = std::move(head);
  answer_asked_at_ = question.asked_at;
  return {};
}

Result<Rows> Link::Ask(const std::string& sql) {
  const MutexLock lock(mutex_);
  while (question_) {
    KS_TRY(progress_.status());
    KS_TRY(EndOn(AwaitAnswer(20ms)));
  }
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
// length between the last fence and the answer to this one. That takes the first file, and a short
// one or a long pause.
bool Link::MayMissReset(const BinlogPosition& applied, TimePoint answered) const {
  constexpr double kBytesASecond = 5 << 20;
  const Duration between = answered - head_asked_at_;
  return applied.file.ends_with(".000001") &&
         (between > 50ms ||
          static_cast<double>(applied.offset) < kBytesASecond * Seconds(between) ||
          answered - resets_read_at_ > kDearCheckInterval);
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
