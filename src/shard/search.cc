#include "shard/search.h"

#include <algorithm>

#include "base/text.h"
#include "shard/gather.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

constexpr int kMostTries = 4;

Answer CannotTell(const std::string& why) {
  return Answer::Unavailable(Step::kShed, "not every shard can be searched: " + why);
}

}  // namespace

// The watch comes first. An insert that it does not see is in the layout's keys, and in the filter.
void Search::Begin(Outbox& outbox) {
  ShardSet& shards = router_.shards();
  const Key& key = flight_->key;
  began_ = guard_->context().clock.Now();
  if (!inserts_) inserts_.emplace(shards.events().inserts, key);
  inserts_->ForgetInserts();
  layout_ = shards.layout();
  const auto view = guard_->trust().view();
  if (view->source != flight_->source) {
    return Complete(
        {Answer::Unavailable(Step::kShed, "the key has changed its type or collation")});
  }
  uint8_t in_filter = 1;
  if (view->generation) view->generation->MayContain({&key, 1}, &in_filter);
  in_filter_ = in_filter != 0;
  const uint64_t digest = DigestOf(key);
  distrusts_keys_ = !key.exact || guard_->shadow() || (in_filter_ && shards.MayBeUnlogged(digest));

  likely_.clear();
  unreachable_.clear();
  for (const Layout::Entry& entry : layout_->entries) {
    if ((entry.in_filter && !in_filter_) || !entry.keys.MayHold(digest)) continue;
    (entry.group->host().fence.failing() ? unreachable_ : likely_).push_back(&entry);
  }
  reads_.clear();
  settled_ = true;
  cut_short_ = false;
  stage_ = Stage::kLikely;
  Continue(outbox);
}

void Search::Continue(Outbox& outbox) {
  for (;;) {
    if (layout_->unique && found()) return Finish(std::nullopt);
    const std::optional<std::string> obstacle = Obstacle();
    const bool needs_all = wants_list_ || stage_ > Stage::kUnreachable;
    if (obstacle && needs_all && may_wait() && router_.Park(shared_from_this())) return;
    if (obstacle && (wants_list_ || found() || stage_ > Stage::kUnlikely))
      return Finish(CannotTell(*obstacle));

    const Stage stage = std::exchange(stage_, static_cast<Stage>(static_cast<int>(stage_) + 1));
    if (stage == Stage::kLikely && Send(likely_, /*unlikely=*/false, outbox)) return;
    if (stage == Stage::kUnreachable && Send(unreachable_, /*unlikely=*/false, outbox)) return;
    if (stage == Stage::kUnlikely) {
      Entries unlikely = UnlikelyShards();
      bool may_read = router_.MayReadUnlikely(unlikely.size());
      if (!may_read && distrusts_keys_ && flight_->key.exact && found()) {
        distrusts_keys_ = false;
        cut_short_ = true;
        unlikely = UnlikelyShards();
        may_read = router_.MayReadUnlikely(unlikely.size());
      }
      if (!may_read)
        return Finish(CannotTell(Cat(unlikely.size(), " of them would have to be read")));
      if (Send(unlikely, /*unlikely=*/true, outbox)) return;
    }
    if (stage == Stage::kUnsettled && RereadUnsettled(outbox)) return;
    if (stage == Stage::kFence) {
      return guard_->context().fence.Await(std::bind_front(&Search::OnFence, shared_from_this()));
    }
  }
}

// Those that it has not read, and whose keys cannot be relied on.
Search::Entries Search::UnlikelyShards() {
  Entries unlikely;
  for (const Layout::Entry& entry : layout_->entries) {
    const bool ruled_out = entry.routed || (entry.in_filter && !in_filter_);
    if ((ruled_out && !distrusts_keys_) || !entry.source) continue;
    if (std::ranges::binary_search(likely_, &entry) ||
        std::ranges::binary_search(unreachable_, &entry))
      continue;
    unlikely.push_back(&entry);
  }
  // The search cannot end in "absent" then, so a database that is likely down is left alone.
  if (guard_->context().fence.failing()) {
    const size_t left_out =
        std::erase_if(unlikely, [](auto* each) { return each->group->host().fence.failing(); });
    settled_ &= left_out == 0;
  }
  return unlikely;
}

bool Search::Send(const Entries& entries, bool unlikely, Outbox& outbox) {
  size_t sent = 0;
  for (const Layout::Entry* entry : entries) {
    Flight* const read = outbox.Add(
        *flight_, *entry, std::bind_front(&Search::OnRead, shared_from_this(), reads_.size()));
    settled_ &= read != nullptr;
    if (read == nullptr) continue;
    if (unlikely) read->priority = std::max(read->priority, Priority::kLow);
    reads_.push_back({entry, read, read->key.overlong});
    ++sent;
  }
  unread_ = sent;
  return sent > 0;
}

void Search::OnRead(size_t index, const FlightResult& result) {
  Read& read = reads_[index];
  read.result = result;
  read.share = std::exchange(read.flight, nullptr)->share;
  const Layout::Entry& entry = *read.entry;
  if (read.result.has_row() && entry.in_filter && !in_filter_) router_.AuditNext(entry);
  if (--unread_ > 0) return;
  Outbox outbox;
  Continue(outbox);
}

// With two, the row could move from one to the other while they are read again.
bool Search::RereadUnsettled(Outbox& outbox) {
  const auto unsettled = [](const Read& read) { return read.result.unsettled; };
  const auto count = std::ranges::count_if(reads_, unsettled);
  settled_ &= count <= 1;
  if (count != 1 || reads_.size() == 1) return false;
  const auto stale = std::ranges::find_if(reads_, unsettled);
  const Entries again = {stale->entry};
  reads_.erase(stale);
  return Send(again, /*unlikely=*/false, outbox);
}

void Search::OnFence(bool passed) {
  if (!passed)
    return Finish(CannotTell(guard_->context().fence.fault().value_or("no fence has passed")));
  const bool moved = MayHaveMoved();
  const bool lost = router_.shards().events().losses != layout_->losses;
  const Read* const failure = failed();
  if (failure != nullptr && !lost) return Finish(failure->result.answer);
  const bool read_enough = cut_short_ ? found() : distrusts_keys_ || !guard_->shadow();
  if (!moved && !lost && settled_ && read_enough) return Finish(std::nullopt);
  if (++tries_ == kMostTries)
    return Finish(CannotTell("the key's rows or their tables keep changing"));
  Outbox outbox;
  Begin(outbox);
}

// A key that is written all the time must still get its list. So an insert into a shard that was
// read counts only if another shard lost a row. The delete of a move can be reported just before
// its insert, so with several reads that holds only once the watch is older than a fence.
//
// With no row found, every insert counts: PostgreSQL's fences miss a table that is made and dropped
// between two of them, and the row may have come back from there.
bool Search::MayHaveMoved() const {
  const InsertWatch::Seen seen = inserts_->seen();
  if (!found() || (tries_ == 0 && reads_.size() > 1)) return !seen.inserts.empty();
  return std::ranges::any_of(seen.inserts, [&](const Shard* shard) {
    const auto is_its = [shard](const Read& read) { return read.entry->shard.get() == shard; };
    return std::ranges::none_of(reads_, is_its) || seen.deletes.size() > seen.deletes.count(shard);
  });
}

bool Search::found() const {
  return std::ranges::any_of(reads_, &FlightResult::has_row, &Read::result);
}

const Search::Read* Search::failed() const {
  const auto failure =
      std::ranges::find_if(reads_, std::not_fn(&FlightResult::complete), &Read::result);
  return failure == reads_.end() ? nullptr : &*failure;
}

std::optional<std::string> Search::Obstacle() const {
  const Fence& fence = guard_->context().fence;
  if (fence.failing()) return fence.fault();
  return layout_->unwatched;
}

bool Search::may_wait() const {
  const GuardContext& context = guard_->context();
  const TimePoint now = context.clock.Now();
  return now < flight_->started + 1s && now - 1s < router_.shards().events().lost_at.load() &&
         !context.fence.failing();
}

void Search::Finish(const std::optional<Answer>& doubt) {
  std::ranges::sort(reads_, {}, &Read::entry);
  if (doubt && (wants_list_ || !found())) return Complete({*doubt, began_});
  if (!found()) {
    // It could equal a row in another spelling, for which a lookup has joined the flight.
    if (!flight_->key.overlong && std::ranges::any_of(reads_, &Read::overlong))
      return Finish(CannotTell("the key is longer than its column in some of them"));
    const bool cacheable =
        flight_->key.exact && std::ranges::all_of(reads_, &FlightResult::cacheable, &Read::result);
    return Complete(
        {.answer = Answer::Unavailable(reads_.empty() ? Step::kFilter : Step::kDatabase, ""),
         .sent = began_,
         .complete = true,
         .cacheable = cacheable});
  }

  std::vector<const FlightResult*> parts;
  std::vector<std::pair<Flight::Waiter, FlightResult>> shares;
  bool cacheable = !doubt && !cut_short_;
  for (const Read& read : reads_) {
    if (layout_->unique && (!read.result.has_row() || !parts.empty())) continue;
    cacheable &= read.result.cacheable && read.entry->followed;
    if (read.result.has_row()) parts.push_back(&read.result);
    if (read.result.has_row() && read.share) shares.emplace_back(read.share, read.result);
  }
  FlightResult result = Gather(parts, guard_->options().table);
  result.cacheable = cacheable;
  if (!layout_->unique) result.sent = std::min(result.sent, began_);
  flight_->share = [shares = std::move(shares)](const FlightResult& /*whole*/) {
    for (const auto& [share, part] : shares) share(part);
  };
  Complete(result);
}

void Search::Complete(const FlightResult& result) {
  inserts_.reset();
  flight_->caches->Complete(*flight_, result);
}

}  // namespace keysieve
