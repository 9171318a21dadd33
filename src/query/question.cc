#include "query/question.h"

#include "base/text.h"
#include "guard/sift.h"

namespace keysieve::query {
namespace {

void Count(Tally& tally, Question::Answer answer) {
  using enum Question::Answer;
  tally.queries[static_cast<size_t>(answer)].Add();
  answer == kAbsent ? tally.CountAbsent(Step::kFilter) : tally.CountPassed(answer == kShadowed);
}

}  // namespace

std::vector<Probe> Question::Read(const GuardedTables& tables, const Statement& statement,
                                  std::vector<Token>& tokens) {
  const auto refuse = [this](std::string reason) {
    refusal_ = {std::move(reason), kPauseWithoutGuard, true};
    return std::vector<Probe>();
  };
  Result<Session> session = Session::Parse(statement.session);
  // Without a session, nothing tells which parts of the statement are secret.
  if (!session.ok()) return refuse(session.error().message);
  session_ = std::move(*session);
  tokens = Tokenize(statement.sql, session_.syntax);
  if (!session_.unfit.empty()) return refuse(session_.unfit);
  if (statement.sql.size() > kMostSqlBytes)
    return refuse(Cat("the statement is over the limit of ", FormatLimit(kMostSqlBytes)));
  if (!session_.Carries(statement.sql))
    return refuse("the statement has characters that the session's character set may change");
  const Result<Select> select = ParseSelect(tokens, session_.syntax.product, &statement.parameters);
  if (!select.ok()) return refuse(select.error().message);
  return tables.ProbesFor(session_, *select, refusal_);
}

bool Question::Start(const GuardedTables& tables, const Statement& statement,
                     Uncovered& uncovered) {
  std::vector<Token> tokens = {{Token::Kind::kUnreadable}};
  std::vector<Probe> probes = Read(tables, statement, tokens);
  if (probes.empty()) {
    if (refusal_.uncovered)
      uncovered.Note(ShapeOf(tokens), refusal_.reason, SystemClock().WallNow());
    answer_ = Answer::kMaybe;
    if (refusal_.untrusted != nullptr) Count(refusal_.untrusted->tally(), *answer_);
    return true;
  }
  // One guard that lacks all of its keys is enough. Otherwise a key that may exist is checked
  // alone, so that it waits for no fence, and is learned.
  for (Probe& probe : probes) {
    probe_ = std::move(probe);
    has_all_keys_ = !NarrowToPresent(*probe_.guard, probe_.keys);
    if (has_all_keys_) break;
  }
  const auto check = std::make_shared<Check>(std::shared_ptr<Guard>(owner_, probe_.guard),
                                             executor_, buffer_share_);
  check->BeStrict();
  check->Rehearse();
  check->LeaveUncounted();
  check->KeepKeysSecret();  // A session's id or a token is often looked for, and then inserted.
  for (const std::string& key : std::exchange(probe_.keys, {}))
    has_all_keys_ &= check->AddKey(key).ok();
  if (check->Start()) {
    Judge(*check);
    return true;
  }
  check->OnDone([self = shared_from_this()](const std::shared_ptr<const Request>& finished) {
    self->Judge(static_cast<const Check&>(*finished));
    if (self->done_) std::exchange(self->done_, nullptr)();
  });
  return false;
}

// While it waited, the key's type may have changed, or the feed may have moved to another server.
void Question::Judge(const Check& check) {
  const bool lacks_all = has_all_keys_ && check.LacksAll() &&
                         probe_.guard->trust().view()->source == probe_.source &&
                         FindTable(session_, probe_.table, *probe_.source).ok();
  answer_ = !lacks_all              ? Answer::kMaybe
            : check.overruled() > 0 ? Answer::kShadowed
                                    : Answer::kAbsent;
  Count(check.tally(), *answer_);
  probe_.source.reset();
}

}  // namespace keysieve::query
