#include "db/server_connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"

namespace keysieve {

std::function<bool(Row)> KeepIn(Rows& rows) {
  return [&rows](Row row) {
    auto& kept = rows.emplace_back();
    for (const auto& value : row) kept.emplace_back(value.value_or(""));
    return true;
  };
}

ServerConnection::ServerConnection(std::string_view product, const Endpoint& endpoint,
                                   Duration timeout)
    : name_(
          Cat(product, " at ",
              endpoint.socket.empty() ? Cat(endpoint.host, ":", endpoint.port) : endpoint.socket)),
      timeout_(timeout) {}

ServerConnection::~ServerConnection() {
  if (socket_ >= 0) close(socket_);
}

bool ServerConnection::KeepSocket(int socket) {
  socket_ = fcntl(socket, F_DUPFD_CLOEXEC, 0);
  return socket_ >= 0;
}

bool ServerConnection::Await(int socket, short events, Duration timeout) {
  pollfd polled{socket, events, 0};
  return TEMP_FAILURE_RETRY(poll(&polled, 1, std::max(0, Milliseconds(timeout)))) > 0;
}

// An idle connection has nothing to read, unless the server has closed it.
bool ServerConnection::reusable() const {
  return !broken_ && !(home_ && home_->left) && !Await(socket_, POLLIN, Duration::zero());
}

void ServerConnection::SetHome(std::shared_ptr<Home> home) {
  if (behind_proxy_) home->behind_proxy = true;
  home_ = std::move(home);
}

void ServerConnection::Interrupt() const { shutdown(socket_, SHUT_RDWR); }

}  // namespace keysieve
