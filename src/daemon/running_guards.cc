#include "daemon/running_guards.h"

#include "base/text.h"

namespace keysieve {

void RunningGuards::Stop() {
  for (const auto& [name, running] : guards_) running->Stop();
}

bool RunningGuards::Runs(const GuardOptions& options) const {
  const auto old = guards_.find(options.name);
  if (old == guards_.end()) return false;
  GuardOptions running = old->second->guard->options();
  // These are switched in place.
  running.shadow = options.shadow;
  running.miss_allowance = options.miss_allowance;
  return running == options;
}

bool RunningGuards::Serves(const std::string& name) const {
  return guards_.contains(name) && !guards_.at(name)->waits();
}

// Those of the `wanted` guards that do not run as they should.
Result<RunningGuards::ByName> RunningGuards::StartChanged(std::span<const GuardOptions> wanted,
                                                          const std::set<std::string>& checked) {
  ByName started;
  std::vector<RunningGuard*> to_attach;
  for (const GuardOptions& options : wanted) {
    if (Runs(options)) continue;
    started[options.name] =
        std::make_shared<RunningGuard>(options, services_, /*from_the_start=*/guards_.empty());
    if (!checked.contains(options.name)) {
      started[options.name]->AttachWhenPossible();
    } else {
      to_attach.push_back(started[options.name].get());
    }
  }
  RunningGuard::FollowTogether(to_attach);
  for (RunningGuard* running : to_attach) KS_TRY(running->Attach());
  for (const auto& [name, running] : started) {
    if (guards_.contains(name)) guards_[name]->HandOverTo(running);
    running->StartBuilding();
  }
  return started;
}

Status RunningGuards::Set(std::span<const GuardOptions> wanted,
                          const std::set<std::string>& checked,
                          const std::function<bool()>& keep_waiting,
                          const std::function<void(GuardMap)>& publish) {
  KS_ASSIGN(const ByName started, StartChanged(wanted, checked));
  for (const auto& [name, running] : started) {
    if (!guards_.contains(name) || !checked.contains(name)) continue;
    GuardReport report = running->report();
    while (report.generation == 0 && report.rebuild.failures < 5 && keep_waiting()) {
      report = running->report();
    }
    if (report.generation > 0) continue;
    for (const auto& [its_name, staying] : guards_) staying->HandOverTo(nullptr);
    return Error{
        Cat("guard ", name, " cannot build: ", report.rebuild.last_error.value_or("stopped"))};
  }

  const ByName old = std::exchange(guards_, started);
  for (const GuardOptions& options : wanted) {
    const auto before = old.find(options.name);
    const bool was_set = std::exchange(shadow_in_file_[options.name], options.shadow);
    if (before == old.end()) continue;
    guards_.insert(*before);
    // A flood that is going on does not start afresh.
    if (started.contains(options.name))
      guards_[options.name]->allowance = before->second->allowance;
    before->second->allowance->SetRate(options.miss_allowance);
    // The switch at run time stands, unless the file has changed that setting.
    guards_[options.name]->guard->SetShadow(
        was_set == options.shadow ? before->second->guard->shadow() : options.shadow);
  }
  publish({guards_.begin(), guards_.end()});
  for (const auto& [name, running] : old) {
    if (started.contains(name) || !guards_.contains(name)) running->Stop();
  }
  for (const auto& [name, running] : started) running->TakeOver();
  return {};
}

}  // namespace keysieve
