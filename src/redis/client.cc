#include "redis/client.h"

#include <algorithm>
#include <future>

#include "base/text.h"

namespace keysieve::redis {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxRedirects = 4;
constexpr Duration kTopologyInterval = 500ms;
constexpr Duration kUnusedLinkLife = 10min;

// A node that does not know its own address leaves the host out.
Address NodeAt(std::string_view host, int64_t port, const Address& asked) {
  return {host.empty() ? asked.host : std::string(host), static_cast<uint16_t>(port)};
}

Topology OneServer(Address address) { return {{UINT16_MAX, std::move(address)}}; }

// What to ask a sentinel or a cluster's node.
Command TopologyQuestion(const Options& options) {
  if (options.mode == Mode::kCluster) return {"CLUSTER", "SLOTS"};
  return {"SENTINEL", "get-master-addr-by-name", options.master};
}

// Reads the answer of the one at `asked`.
Result<Topology> ParseTopology(const Options& options, const Address& asked, const Reply& reply) {
  if (reply.kind == Reply::Kind::kError) return Error{reply.text + "; check redis.mode"};
  if (options.mode == Mode::kSentinel) {
    const auto port = ParseNumber<uint16_t>(reply[1].text);
    if (!port)
      return Error{Cat("it knows no master named ", options.master, "; check redis.master")};
    return OneServer(NodeAt(reply[0].text, *port, asked));
  }
  Topology topology;
  for (const Reply& range : reply.elements) {
    topology[static_cast<uint16_t>(range[1].integer)] =
        NodeAt(range[2][0].text, range[2][1].integer, asked);
  }
  if (topology.empty()) return Error{"its cluster has no slots assigned"};
  return topology;
}

// Where a MOVED or ASK error from `asked` points.
std::optional<Address> RedirectOf(std::string_view error, const Address& asked) {
  if (!error.starts_with("MOVED ") && !error.starts_with("ASK ")) return std::nullopt;
  const std::string_view target = error.substr(error.rfind(' ') + 1);
  const size_t colon = target.rfind(':');
  const auto port = ParseNumber<uint16_t>(target.substr(colon + 1));
  if (colon == std::string_view::npos || !port) return std::nullopt;
  return NodeAt(target.substr(0, colon), *port, asked);
}

}  // namespace

Client::Client(Options options, std::unique_ptr<Dialer> dialer)
    : options_(std::move(options)),
      dialer_(std::move(dialer)),
      informants_(options_.nodes),
      wait_until_(SystemClock().Now() + 2 * options_.timeout) {
  if (options_.mode == Mode::kStandalone) topology_ = OneServer(options_.nodes[0]);
  dialer_->Post([this] {
    Tick();
    dialer_->Repeat(std::min<Duration>(options_.timeout / 5, 50ms), [this] { Tick(); });
  });
}

Result<std::unique_ptr<Client>> Client::Start(const Options& options) {
  auto dialer = Dialer::Start(options.tls);
  if (!dialer.ok()) return Error{"[redis]: " + dialer.error().message};
  return std::unique_ptr<Client>(new Client(options, std::move(*dialer)));
}

Client::~Client() { dialer_->Stop(); }

void Client::Send(std::string_view key, const Command& command, Callback done) {
  auto request = std::make_shared<Request>(Request{SlotOf(key), Encode(command), std::move(done)});
  dialer_->Post([this, request = std::move(request)] { Route(request); });
}

Result<Reply> Client::Call(std::string_view key, const Command& command) {
  const auto promise = std::make_shared<std::promise<Result<Reply>>>();
  auto future = promise->get_future();
  Send(key, command, [promise](Result<Reply> reply) { promise->set_value(std::move(reply)); });
  return future.get();
}

void Client::Route(const std::shared_ptr<Request>& request) {
  if (const auto range = topology_.lower_bound(request->slot); range != topology_.end()) {
    SendTo(range->second, request);
  } else if (SystemClock().Now() < wait_until_) {
    waiting_.push_back(request);
  } else {
    request->done(no_topology_);
  }
}

void Client::SendTo(const Address& address, const std::shared_ptr<Request>& request) {
  Link& link = LinkTo(address);
  link.Send(request->wire, [this, &link, address, request](Result<Reply> reply) {
    if (!reply.ok() || reply->kind != Reply::Kind::kError) return request->done(std::move(reply));
    const std::optional<Address> target = RedirectOf(reply->text, address);
    if (!target || ++request->redirects > kMaxRedirects)
      return request->done(link.Named(reply->text));
    if (options_.mode != Mode::kCluster) {
      return request->done(link.Named("it is part of a cluster; set redis.mode = \"cluster\""));
    }
    if (reply->text.starts_with("ASK")) {
      LinkTo(*target).Send(Encode({"ASKING"}), [](const Result<Reply>&) {});
    } else {
      ask_at_ = {};
    }
    SendTo(*target, request);
  });
}

Link& Client::LinkTo(const Address& address, bool sentinel) {
  std::unique_ptr<Link>& link = links_[address];
  if (link) return *link;
  const auto& [username, password] = sentinel ? options_.sentinel_login : options_.login;
  std::vector<Command> greeting;
  if (!username.empty()) {
    greeting.push_back({"AUTH", username, password});
  } else if (!password.empty()) {
    greeting.push_back({"AUTH", password});
  }
  if (!sentinel && options_.database != 0) greeting.push_back({"SELECT", Cat(options_.database)});
  greeting.push_back({"PING"});
  // A demoted server answers PING and GET as before, but refuses even a write that changes nothing.
  const bool must_be_primary = !sentinel && options_.mode != Mode::kCluster;
  const Command heartbeat = must_be_primary ? Command{"DEL", "keysieve:probe"} : Command{"PING"};
  link =
      std::make_unique<Link>(*dialer_, address, std::move(greeting), heartbeat, options_.timeout);
  return *link;
}

// A failover is learnt of by asking again and again, which also finds a primary that only froze.
void Client::AskForTopology(size_t attempts_left) {
  asking_ = attempts_left > 0;
  ask_at_ = SystemClock().Now() + kTopologyInterval;
  if (!asking_) return StopWaiting();
  const Address asked = informants_[0];
  Link& link = LinkTo(asked, options_.mode == Mode::kSentinel);
  link.Send(Encode(TopologyQuestion(options_)), [=, this, &link](const Result<Reply>& reply) {
    auto topology = reply.ok() ? ParseTopology(options_, asked, *reply) : reply.error();
    if (!topology.ok()) {
      no_topology_ = reply.ok() ? link.Named(topology.error().message) : reply.error();
      std::ranges::rotate(informants_, informants_.begin() + 1);
      return AskForTopology(attempts_left - 1);
    }
    topology_ = std::move(*topology);
    informants_ = {asked};
    const auto consider = [this](const Address& address) {
      if (std::ranges::count(informants_, address) == 0) informants_.push_back(address);
    };
    std::ranges::for_each(options_.nodes, consider);
    if (options_.mode == Mode::kCluster) {
      for (const auto& [last_slot, primary] : topology_) consider(primary);
    }
    AskForTopology(0);
  });
}

void Client::StopWaiting() {
  wait_until_ = {};
  for (const auto& request : std::exchange(waiting_, {})) Route(request);
}

void Client::Tick() {
  const TimePoint now = SystemClock().Now();
  if (now >= wait_until_) StopWaiting();
  if (options_.mode != Mode::kStandalone && !asking_ && now >= ask_at_) {
    AskForTopology(informants_.size());
  }
  for (const auto& [address, link] : links_) link->Tick(now);
  std::erase_if(
      links_, [now](const auto& entry) { return now - entry.second->used_at() > kUnusedLinkLife; });
}

}  // namespace keysieve::redis
