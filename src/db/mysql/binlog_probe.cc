#include "db/mysql/binlog_probe.h"

namespace keysieve::mysql {
namespace {

using namespace std::chrono_literals;

constexpr Duration kStillFor = 40ms;  // A feed that moves is behind, and no probe can help it.
constexpr Duration kBetweenProbes = 100ms;
constexpr Duration kAfterAFailure = 500ms;

struct AnyChange final : BinlogListener {
  void OnRows(const RowsEvent& /*event*/) override { seen = true; }
  void OnStatement(const StatementEffect& /*effect*/) override { seen = true; }
  void OnGap(const std::string& /*reason*/) override { seen = true; }

  bool seen = false;
};

Status CheckEndsAt(Client& client, const Link& link, const Applied& applied,
                   const std::stop_token& stop) {
  KS_ASSIGN(const auto connection, client.Connect());
  const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
  KS_TRY(link.CheckOver(*connection));
  connection->RefuseLargePackets();  // The feed may be still because it is reading a huge event.
  AnyChange change;
  BinlogDecoder decoder(applied.position, change);
  decoder.ExpectResume(applied.file_time);
  auto event = OpenDump(*connection, applied.position, 1ms);
  for (; event.ok(); event = connection->ReadEvent()) {
    KS_TRY(decoder.Decode(*event));
    if (change.seen || decoder.position() != applied.position) return Error{"the binlog goes on"};
    if (IsHeartbeat(*event) && !decoder.resuming()) return {};
  }
  return event.status();
}

}  // namespace

Applied BinlogProbe::Look(Link& link, TimePoint now) {
  Applied applied = link.progress().applied();
  if (applied.position != seen_) {
    seen_ = applied.position;
    seen_since_ = now;
  }
  return applied;
}

bool BinlogProbe::StallGoesOn(Link& link) {
  const TimePoint now = SystemClock().Now();
  Look(link, now);
  return vouched_at_ > std::max(seen_since_, now - 2s);
}

bool BinlogProbe::Vouches(const std::shared_ptr<Link>& link, TimePoint since) {
  const TimePoint now = SystemClock().Now();
  const Applied applied = Look(*link, now);
  if (result_.valid()) {
    if (result_.wait_for(0s) != std::future_status::ready) return false;
    const bool at_end = std::exchange(result_, {}).get().ok();
    next_start_ = started_at_ + (at_end ? kBetweenProbes : kAfterAFailure);
    if (at_end && started_at_ > since) {
      vouched_at_ = now;
      link->ExcuseSilence();
      return true;
    }
  }
  if (now < std::max(next_start_, seen_since_ + kStillFor) || applied.file_time == 0 ||
      applied.position.offset > UINT32_MAX || !link->is_direct()) {
    return false;
  }
  started_at_ = now;
  std::promise<Status> result;
  result_ = result.get_future();
  thread_ = std::jthread(
      [this, link, applied](const std::stop_token& stop, std::promise<Status> promised) {
        promised.set_value(CheckEndsAt(client_, *link, applied, stop));
      },
      std::move(result));
  return false;
}

}  // namespace keysieve::mysql
