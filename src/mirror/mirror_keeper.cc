#include "mirror/mirror_keeper.h"

#include "base/log.h"
#include "base/text.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

constexpr Duration kCheckInterval = 250ms;
// A node that takes over adds the keys of this last while, which the writer before it may not have.
constexpr Duration kStandbyMemory = 15s;
constexpr Duration kGiveWayAfter = 3s;
constexpr size_t kMaxQueued = 1'000'000;

std::string SpellingOf(const Key& key, const KeyCodec& codec) {
  if (codec.type() == KeyType::kText) return key.spelling;
  if (codec.type() == KeyType::kInteger) return KeyCodec::ToDecimal(key);
  return codec.FromStored(key.id).spelling;
}

}  // namespace

MirrorKeeper::MirrorKeeper(Guard& guard, size_t index, std::unique_ptr<Mirror> mirror,
                           ScanLock& lock)
    : guard_(guard),
      index_(index),
      label_(
          Cat("mirror ", guard.options().mirrors[index].name, " of guard ", guard.options().name)),
      lock_(lock),
      clock_(guard.context().clock),
      mirror_(std::move(mirror)) {
  guard_.trust().Listen(*this);
  tender_ = std::jthread([this](const std::stop_token& stop) { KeepTending(stop); });
  builder_ = std::jthread([this](const std::stop_token& stop) { KeepBuilding(stop); });
}

MirrorKeeper::~MirrorKeeper() { guard_.trust().Unlisten(*this); }

void MirrorKeeper::OnChanges(std::span<const Change> changes) {
  const auto source = guard_.trust().view()->source;
  const TimePoint now = clock_.Now();
  const std::lock_guard lock(queue_mutex_);
  for (const Change& change : changes) {
    if (change.kind != Change::Kind::kInsert) continue;
    if (queue_.empty()) queued_.Set();
    if (queue_.size() == kMaxQueued) {
      overflowed_ = true;
    } else {
      queue_.push_back({SpellingOf(change.key, source->codec()), now});
    }
  }
}

void MirrorKeeper::KeepTending(const std::stop_token& stop) {
  for (; !stop.stop_requested(); queued_.Wait(kCheckInterval / 5, stop)) {
    const std::lock_guard lock(mirror_mutex_);
    Tend();
  }
}

// Sends what is queued, or else checks the mirror if that is due.
void MirrorKeeper::Tend() {
  std::unique_lock lock(queue_mutex_);
  const bool has_keys = writer_ && !add_error_ && !queue_.empty();
  const bool overflowed = std::exchange(overflowed_, false);
  lock.unlock();
  if (overflowed) MarkDamaged("more new keys came than could wait for it");
  if (!has_keys && clock_.Now() < tend_at_) return;

  // A node whose own feed is cut must not keep the others from writing.
  const bool cut_off = !has_keys && guard_.context().fence.lag() > kGiveWayAfter;
  Status status = cut_off ? Error{"this node's change feed is down"} : AddNewKeys();
  if (const uint64_t requests = guard_.doubts();
      status.ok() && std::exchange(requests_seen_, requests) != requests && !writer_) {
    status = mirror_->RequestRebuild();
  }
  add_error_ = status.ok() ? std::nullopt : std::optional(status.error().message);
  tend_at_ = clock_.Now() + kCheckInterval;
  Report();
}

Status MirrorKeeper::AddNewKeys() {
  std::vector<std::string> keys;
  std::unique_lock lock(queue_mutex_);
  const TimePoint forget_before = clock_.Now() - kStandbyMemory;
  while (!writer_ && !queue_.empty() && queue_.front().seen < forget_before) queue_.pop_front();
  for (size_t i = 0; writer_ && i < std::min(queue_.size(), Mirror::kMaxKeys); ++i) {
    keys.push_back(queue_[i].spelling);
  }
  lock.unlock();

  KS_ASSIGN(const Mirror::Standing standing, mirror_->Add(keys));
  if (standing != Mirror::Standing::kIntact) MarkDamaged("it was removed, rolled back or changed");
  const bool is_writer = standing != Mirror::Standing::kAnothers;
  if (std::exchange(writer_, is_writer) != is_writer) {
    LogInfo(Cat(label_, " is written by ", is_writer ? "this" : "another", " node"));
  }
  if (!writer_) return {};
  if (filling_ && !keys.empty()) KS_TRY(mirror_->Fill(keys));
  lock.lock();
  queue_.erase(queue_.begin(), queue_.begin() + std::ssize(keys));
  if (!queue_.empty()) queued_.Set();
  return {};
}

void MirrorKeeper::MarkDamaged(const std::string& why) {
  if (built_for_ != 0) LogWarning(Cat(label_, " needs a rebuild: ", why));
  built_for_ = 0;
  filling_ = false;
}

bool MirrorKeeper::BuildIsDue() const {
  const auto view = guard_.trust().view();
  return writer_ && view->complete() && view->builds != built_for_;
}

void MirrorKeeper::Report() {
  using State = MirrorReport::State;
  const auto view = guard_.trust().view();
  const auto before = std::exchange(report_.problem, add_error_);
  if (!add_error_ && writer_) report_.problem = build_error_;
  if (writer_ && guard_.context().fence.failing())
    report_.problem = "this node's change feed is down";
  if (report_.problem) {
    report_.state = State::kFailing;
  } else if (writer_) {
    const bool fresh = view->complete() && built_for_ == view->builds;
    report_.state = fresh ? State::kFresh : State::kBuilding;
    report_.problem = mirror_->Caveat(view->generation ? view->generation->rows() : 0);
  } else {
    report_.state = State::kStandby;
  }
  if (report_.problem && report_.problem != before) LogWarning(Cat(label_, ": ", *report_.problem));
  guard_.ReportMirror(index_, report_);
}

void MirrorKeeper::KeepBuilding(const std::stop_token& stop) {
  Event never;
  for (Duration back_off = 0s; !stop.stop_requested(); never.Wait(20ms + back_off, stop)) {
    std::unique_lock lock(mirror_mutex_);
    if (add_error_ || !BuildIsDue()) continue;
    lock.unlock();
    const Status built = Build(stop);
    lock.lock();
    filling_ = false;
    if (stop.stop_requested()) return;
    build_error_ = built.ok() ? std::nullopt : std::optional(built.error().message);
    back_off = built.ok() ? 0s : std::clamp<Duration>(2 * back_off, 100ms, 5s);
    Report();
  }
}

// As for the guard's own filter, new keys reach the new one from before the scan starts.
Status MirrorKeeper::Build(const std::stop_token& stop) {
  const ScanLock::Turn turn = lock_.Await(guard_.trust().view()->source->origin(), stop);
  const auto view = guard_.trust().view();
  if (!view->complete() || stop.stop_requested()) return {};
  uint64_t rows = view->generation->rows();
  if (!view->generation->filter()) {
    KS_ASSIGN(rows, view->source->CountRows(stop));
  }
  std::unique_lock lock(mirror_mutex_);
  KS_TRY(mirror_->Begin(rows));
  filling_ = true;
  lock.unlock();

  Status filled;
  const auto fill = [&](std::span<const Key> keys) {
    const std::lock_guard guard(mirror_mutex_);
    filled = Fill(keys, view->source->codec());
    return filled.ok() && !stop.stop_requested();
  };
  const Result<uint64_t> scanned = view->source->Scan(fill, stop);
  KS_TRY(filled);
  KS_TRY(scanned);
  lock.lock();
  if (!filling_ || stop.stop_requested() || guard_.trust().view()->gaps != view->gaps) {
    return Error{"its build was interrupted"};
  }
  KS_TRY(mirror_->Swap());
  built_for_ = view->builds;
  ++report_.builds;
  LogInfo(Cat(label_, " was built: ", FormatCount(*scanned), " keys"));
  return {};
}

Status MirrorKeeper::Fill(std::span<const Key> keys, const KeyCodec& codec) {
  std::vector<std::string> spellings;
  for (const Key& key : keys) {
    spellings.push_back(SpellingOf(key, codec));
    if (spellings.size() < Mirror::kMaxKeys && &key != &keys.back()) continue;
    Tend();  // The other thread may not get the lock between two of these.
    if (!filling_) return Error{"its build was interrupted"};
    KS_TRY(mirror_->Fill(std::exchange(spellings, {})));
  }
  return {};
}

}  // namespace keysieve
