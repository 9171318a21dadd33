#include "db/home_server.h"

#include "base/log.h"
#include "base/text.h"
#include "db/admission.h"

namespace keysieve {
namespace {

// A balancer that sends half of all connections elsewhere does this once in 65,536 times.
constexpr int kMissesToGiveUp = 16;
constexpr int kVotesAgainstRivals = 10;
constexpr const char* kRivals = "database.url leads to several servers that take writes";

}  // namespace

HomeServer::HomeServer(Endpoint endpoint, int votes, bool takes_any_server)
    : endpoint_(std::move(endpoint)),
      votes_(votes),
      home_(takes_any_server ? std::make_shared<Home>() : nullptr),
      home_is_fit_(takes_any_server) {}

Status HomeServer::Reach(const Dialer& dialer, bool backs_off) {
  MutexLock lock(mutex_);
  if (SystemClock().Now() < retry_at_) return last_error_;
  lock.unlock();
  Status reached = Search(dialer);
  lock.lock();
  if (reached.ok()) {
    back_off_.Reset();
    after_bad_certificate_.Reset();
  } else if (backs_off) {
    last_error_ = reached.error();
    const bool bad_certificate = last_error_.kind == Error::Kind::kBadCertificate;
    const TimePoint now = SystemClock().Now();
    if (now >= retry_at_)
      retry_at_ =
          now + (bad_certificate ? after_bad_certificate_.Next() : Jittered(back_off_.Next()));
  }
  return reached;
}

Status HomeServer::Search(const Dialer& dialer) {
  for (const TimePoint start = SystemClock().Now();;) {
    KS_ASSIGN(ServerConnection* const connection, dialer.open());
    MutexLock lock(mutex_);
    if (!home_is_fit_ || !IsAtHome(*connection)) {
      lock.unlock();
      const std::string unfit = dialer.why_unfit();
      lock.lock();
      const bool late = SystemClock().Now() - start > endpoint_.timeout;
      if (IsAtHome(*connection)) {
        home_is_fit_ |= unfit.empty();
      } else if (ShouldMoveTo(*connection, unfit.empty()) || (late && !home_ && !contested_)) {
        MoveTo(*connection, unfit.empty());
      } else if (late && contested_) {
        return Error{Cat(kRivals, "; point it at the primary")};
      } else if (late || unfit_misses_ >= kMissesToGiveUp) {
        return Error{Cat("the address now leads to another server than keysieve was using",
                         unfit.empty() ? "" : ", and there: ", unfit)};
      } else {
        continue;
      }
    }
    Admit(*connection);
    return {};
  }
}

bool HomeServer::IsAtHome(const ServerConnection& connection) const {
  return home_ && (home_->instance.empty() || home_->instance == connection.instance());
}

void HomeServer::Admit(ServerConnection& connection) {
  if (met_rival_ && votes_ > 1 && !std::exchange(warned_, true))
    LogWarning(Cat(kRivals,
                   ", and keysieve misses the rows of all but one; point it at the primary alone"));
  misses_ = unfit_misses_ = 0;
  if (home_is_fit_) {  // Otherwise the election goes on.
    lead_ = 0;
    contested_ = false;
  }
  connection.SetHome(home_);
}

// Counts a connection that has landed elsewhere.
bool HomeServer::ShouldMoveTo(const ServerConnection& connection, bool fit) {
  ++misses_;
  unfit_misses_ = fit ? 0 : unfit_misses_ + 1;
  // The checks must reach a server to say what is wrong with it, and one that was restarted as
  // read-only still has rows to serve.
  if (!fit) {
    return unfit_misses_ >= kMissesToGiveUp &&
           (!home_ || !has_feed_ || connection.identity() == home_->identity);
  }
  met_rival_ = home_is_fit_;
  if (lead_ > 0 && connection.instance() != candidate_) {
    contested_ = votes_ > 1;
    --lead_;
    return false;
  }
  candidate_ = connection.instance();
  return ++lead_ >= (contested_ ? kVotesAgainstRivals : votes_) &&
         (!home_is_fit_ || demoted || misses_ >= kMissesToGiveUp);
}

void HomeServer::MoveTo(const ServerConnection& connection, bool fit) {
  if (home_) home_->left = true;
  home_ = std::make_shared<Home>();
  home_->instance = connection.instance();
  home_->identity = connection.identity();
  home_is_fit_ = fit;
  met_rival_ = fit && contested_;
  demoted = false;
  // A feed has yet to start, and can only start here.
  if (!has_feed_ || (!followed_ && fit)) followed_ = home_;
}

bool HomeServer::takes_any_server() const {
  const MutexLock lock(mutex_);
  return home_ && home_->instance.empty();
}

void HomeServer::KeepToOneServer() {
  const MutexLock lock(mutex_);
  if (!home_ || !home_->instance.empty()) return;
  std::exchange(home_, nullptr)->left = true;
  home_is_fit_ = false;
}

void HomeServer::ExpectFeed() {
  const MutexLock lock(mutex_);
  has_feed_ = true;
}

void HomeServer::FeedFollows(const ServerConnection& connection) {
  const MutexLock lock(mutex_);
  followed_ = connection.home();
  home_is_fit_ |= followed_ == home_;
}

std::string HomeServer::followed_instance() const {
  const MutexLock lock(mutex_);
  return followed_ && followed_ == home_ ? followed_->instance : "";
}

bool HomeServer::IsFollowed(const ServerConnection& connection) const {
  const MutexLock lock(mutex_);
  return connection.home() == followed_ && followed_ == home_;
}

}  // namespace keysieve
