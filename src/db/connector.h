#pragma once

#include <stop_token>
#include <thread>

#include "db/admission.h"
#include "db/home_server.h"
#include "db/server_pool.h"

namespace keysieve {

// Opens and pools connections to the home, within keysieve's share of the server. Thread-safe.
//
// Nodes know nothing of each other, and only a connection can ask how full the server is. So:
//   1. A new connection reads the limits, and is closed at once if it is past the share.
//   2. The node then pauses. While it wants more, it looks again over a connection that it has.
//   3. It also looks while it keeps several busy, and goes back to one if the server has filled.
// The connections of the feed and the fences are never given back.
class ServerShare : public HomeServer {
 public:
  // Until this is called, it takes what it is asked for, and keeps it.
  void LeaveRoom();
  void CloseIdle() { pool_.CloseIdle(); }

 protected:
  ServerShare(Endpoint endpoint, int votes, bool takes_any_server);

  // Connects to the home, if there is room.
  Result<ServerPool::Owned> Open(Need need, const std::function<Result<ServerPool::Owned>()>& dial);
  Result<ServerPool::Owned> TakeFromPool(const std::function<Result<ServerPool::Owned>()>& dial);
  void GiveBack(ServerConnection* connection) { pool_.GiveBack(ServerPool::Owned(connection)); }

 private:
  Result<ServerPool::Owned> TryOpen(Need need,
                                    const std::function<Result<ServerPool::Owned>()>& dial);
  void Tend(const std::stop_token& stop);
  void Look();

  std::atomic<bool> leaves_room_{false};
  std::atomic<TimePoint> warn_at_{TimePoint::min()};
  Admission admission_;
  ServerPool pool_;
  std::jthread tender_;
};

// The same for one kind of connection. A `Connection` has a static Open(endpoint, timeout, ...),
// and a WhyUnfit(connection, endpoint) beside it.
template <typename Connection>
class Connector : public ServerShare {
 public:
  // Gives the connection back when it is destroyed.
  using Lease = std::unique_ptr<Connection, std::function<void(Connection*)>>;

  Connector(Endpoint endpoint, int votes, bool takes_any_server)
      : ServerShare(std::move(endpoint), votes, takes_any_server) {}

  // One with `special` arguments is a stream. It may be refused while reads are not, so it does not
  // hold those up.
  template <typename... Special>
  Result<std::unique_ptr<Connection>> Connect(std::optional<Duration> timeout = {},
                                              Special... special) {
    constexpr bool kOrdinary = sizeof...(special) == 0;
    const auto dial = [&] {
      return Dial(kOrdinary, timeout.value_or(endpoint().timeout), special...);
    };
    KS_ASSIGN(auto opened, Open(kOrdinary ? Need::kBasic : Need::kStream, dial));
    return std::unique_ptr<Connection>(static_cast<Connection*>(opened.release()));
  }

  // Unless it `backs_off`, a failure to connect does not hold up later reads.
  Result<Lease> Take(bool backs_off = true) {
    auto taken = TakeFromPool([this, backs_off] { return Dial(backs_off, endpoint().timeout); });
    if (!taken.ok()) return Error{taken.error().message, Error::Kind::kNoConnection};
    return Lease(static_cast<Connection*>(taken->release()),
                 [this](Connection* used) { GiveBack(used); });
  }

  std::optional<NodeRoom> FindRoom(NodeCost cost) {
    const Result<Lease> connection = Take();
    const Result<Limits> limits = connection.ok() ? (*connection)->ReadLimits() : Limits();
    if (!limits.ok() || limits->empty()) return std::nullopt;
    return RoomForNodes(*limits, cost);
  }

 private:
  template <typename... Special>
  Result<ServerPool::Owned> Dial(bool backs_off, Duration timeout, Special... special) {
    std::unique_ptr<Connection> connection;
    const auto open = [&]() -> Result<ServerConnection*> {
      connection.reset();
      KS_ASSIGN(connection, Connection::Open(endpoint(), timeout, special...));
      return connection.get();
    };
    KS_TRY(Reach({open, [&] { return WhyUnfit(*connection, endpoint()); }}, backs_off));
    return ServerPool::Owned(std::move(connection));
  }
};

}  // namespace keysieve
