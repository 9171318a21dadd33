#include "daemon/guard_opener.h"

#include "base/log.h"
#include "base/text.h"
#include "daemon/check_guards.h"
#include "guard/unopened_source.h"

namespace keysieve {

GuardOpener::GuardOpener(Guard& guard, Databases& databases)
    : guard_(guard), first_opened_at_(databases.first_opened_at) {
  for (const std::string& name : guard.options().databases) {
    config_.databases[name] = databases.at(name).config();
    databases_[name] = &databases.at(name).database();
  }
  Explain(Error{"the guard is starting"});
}

// Has lookups fail with that, unless the guard has got a real source.
void GuardOpener::Explain(const Error& obstacle) {
  const auto source = guard_.trust().view()->source;
  if (source && dynamic_cast<const UnopenedSource*>(source.get()) == nullptr) return;
  guard_.trust().Adopt(std::make_shared<UnopenedSource>(obstacle));
}

Status GuardOpener::Check() {
  const GuardOptions& options = guard_.options();
  // A table may be missing for long, and this costs the database less than the checks of its feed.
  if (!options.sharded()) {
    const auto source = databases_.begin()->second->Open(options.table);
    if (!source.ok() && source.error().kind != Error::Kind::kLocked) return source.error();
  }
  const auto database_of = [this](const std::string& name) -> Database& {
    return *databases_.at(name);
  };
  return Heed(CheckGuards(config_, {&options, 1}, database_of, /*need_rows=*/false));
}

std::optional<TimePoint> GuardOpener::Try(const std::function<Status()>& attach) {
  const TimePoint start = SystemClock().Now();
  Status status = Check();
  if (status.ok()) status = attach();
  if (!status.ok()) Explain(status.error());
  const MutexLock lock(mutex_);
  opened_ = status.ok();
  if (opened_) {
    TimePoint none = TimePoint::max();
    first_opened_at_.compare_exchange_strong(none, SystemClock().Now());
    return std::nullopt;
  }
  ++failures_;
  fails_alone_ = start > first_opened_at_.load();
  if (std::exchange(obstacle_, status.error().message) != status.error().message)
    LogError(Cat("guard ", guard_.options().name,
                 " cannot start, and will retry: ", status.error().message));
  return SystemClock().Now() + back_off_.Next();
}

void GuardOpener::AddTo(GuardReport& report) const {
  const MutexLock lock(mutex_);
  if (opened_) return;
  report.reason = report.rebuild.last_error = obstacle_;
  report.rebuild.failures = failures_;
  report.rebuild.running = false;  // Even if one is asked for.
}

}  // namespace keysieve
