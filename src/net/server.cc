#include "net/server.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <boost/asio/steady_timer.hpp>
#include <future>
#include <list>
#include <thread>

#include "base/log.h"
#include "base/mutex.h"
#include "base/text.h"
#include "net/connection.h"
#include "net/listening_socket.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;
using boost::system::error_code;

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// As far as it may go. Returns the limit.
size_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit highest{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &highest) == 0 ? limit.rlim_max : limit.rlim_cur;
}

// `action` may close its connection.
void ForEachConnection(Loop& loop, void (Connection::*action)()) {
  for (Connection* connection : std::vector(loop.open.begin(), loop.open.end())) {
    (connection->*action)();
  }
}

struct Worker {
  explicit Worker(ServerState& state) : loop(state) {}

  void Tick() {
    ticker.expires_after(1s);
    ticker.async_wait([this](const error_code&) {
      ForEachConnection(loop, &Connection::Tick);
      Tick();
    });
  }

  // Returns once `task` has run on the loop.
  void Call(const std::function<void()>& task) {
    std::packaged_task<void()> packaged(task);
    const std::future<void> done = packaged.get_future();
    boost::asio::post(loop.io, std::move(packaged));
    done.wait();
  }

  Loop loop;
  boost::asio::steady_timer ticker{loop.io};
  std::thread thread;
};

struct Listener {
  void Close() {
    if (acceptor.is_open() && !path.empty()) unlink(path.c_str());
    error_code ignored;
    acceptor.close(ignored);
  }

  Acceptor acceptor;
  std::string path;  // If it is a Unix socket.
  boost::asio::steady_timer pause;
  SessionFactory new_session;
};

}  // namespace

struct Server::Parts {
  // Takes every connection that is waiting.
  error_code AcceptWaiting(Listener& listener) {
    while (state.refused < state.max_refused) {
      Loop& loop = workers[accepted % workers.size()]->loop;
      error_code error;
      Connection::Socket socket(loop.io);
      listener.acceptor.accept(socket, error);
      if (error) return error;
      ++accepted;
      const MutexLock lock(mutex);
      loop.Post([connection = std::make_shared<Connection>(loop, std::move(socket)), &listener,
                 identity = listener.path.empty() ? tls : nullptr] {
        connection->Start(listener.new_session, identity);
      });
    }
    return boost::asio::error::no_descriptors;
  }

  void Accept(Listener& listener) {
    if (!listener.acceptor.is_open()) return;
    const auto again = [this, &listener](const error_code&) { Accept(listener); };
    if (AcceptWaiting(listener) == boost::asio::error::would_block) {
      listener.acceptor.async_wait(Acceptor::wait_read, again);
    } else {  // Such as being out of descriptors.
      listener.pause.expires_after(2ms);
      listener.pause.async_wait(again);
    }
  }

  ServerState state;
  std::vector<std::unique_ptr<Worker>> workers;
  std::list<Listener> listeners;  // They run on the first worker.
  size_t accepted = 0;
  Mutex mutex;
  TlsIdentity tls GUARDED_BY(mutex);
};

Server::Server(const ServerOptions& options) : parts_(new Parts{.state = {.options = options}}) {
  RaiseDescriptorLimit();
  for (int i = options.threads > 0 ? options.threads : UsableCores(); i > 0; --i) {
    parts_->workers.push_back(std::make_unique<Worker>(parts_->state));
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): it throws only when memory has run out.
Server::~Server() {
  Stop(0s);
  for (Listener& listener : parts_->listeners) listener.Close();
}

Result<Address> Server::Listen(const Address& address, SessionFactory new_session) {
  boost::asio::io_context& io = parts_->workers[0]->loop.io;
  Address bound = address;
  KS_ASSIGN(Acceptor acceptor, OpenAcceptor(io, bound));
  parts_->listeners.push_back(
      {std::move(acceptor), bound.path, boost::asio::steady_timer(io), std::move(new_session)});
  return bound;
}

void Server::SetTls(TlsIdentity identity) {
  const MutexLock lock(parts_->mutex);
  parts_->tls = std::move(identity);
}

void Server::KeepDescriptors(size_t count) {
  constexpr size_t kOfALoop = 3;
  constexpr size_t kLeastConnections = 16;
  constexpr size_t kMostRefused = 1024;
  ServerState& state = parts_->state;
  const size_t all = RaiseDescriptorLimit();
  count +=
      kOfALoop * parts_->workers.size() + parts_->listeners.size() + ServerState::kLeastRefused;
  const size_t left = std::max(all, count + kLeastConnections) - count;
  const size_t most = std::min(left, state.options.max_connections);
  state.max_refused = std::min(ServerState::kLeastRefused + left - most, kMostRefused);
  if (state.max_connections.exchange(most) == most || most < left) return;
  LogWarning(Cat("ulimit -n is ", all, ", which leaves room for only ", most, " clients"));
}

void Server::Start() {
  for (Listener& listener : parts_->listeners) parts_->Accept(listener);
  for (const auto& worker : parts_->workers) {
    worker->Tick();
    worker->thread = std::thread([&io = worker->loop.io] { io.run(); });
  }
}

void Server::Stop(Duration grace) {
  const auto& workers = parts_->workers;
  if (!workers[0]->thread.joinable()) return;
  workers[0]->Call([this] {
    for (Listener& listener : parts_->listeners) {
      std::ignore = parts_->AcceptWaiting(listener);
      listener.Close();
    }
  });
  parts_->state.stopping = true;  // Only now, or a client that is sent away could connect again.
  for (const auto& worker : workers) {
    worker->Call([&] { ForEachConnection(worker->loop, &Connection::Pump); });
  }
  const TimePoint deadline = SystemClock().Now() + grace;
  while (connections() > 0 && SystemClock().Now() < deadline) std::this_thread::sleep_for(5ms);
  for (const auto& worker : workers) {
    worker->loop.io.stop();
    worker->thread.join();
  }
}

size_t Server::buffered_bytes() const { return parts_->state.buffered.used; }

size_t Server::connections() const { return parts_->state.connections; }

}  // namespace keysieve
