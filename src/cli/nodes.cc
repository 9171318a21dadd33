#include "cli/nodes.h"

#include <algorithm>
#include <future>
#include <iostream>
#include <set>

#include "base/text.h"
#include "cli/node_url.h"
#include "config/config.h"

namespace keysieve {
namespace {

struct Node {
  std::string name;
  Result<Address> address;
  std::string cert_file;
  std::string tls_name;
};

struct NodeOutcome {
  NodeOutput output;
  Status status;
};

Result<ListenConfig> ListenOf(std::string config_file) {
  if (config_file.empty() && std::filesystem::exists("keysieve.toml"))
    config_file = "keysieve.toml";
  return config_file.empty() ? ListenConfig() : LoadListenConfig(config_file);
}

Result<std::unique_ptr<HttpClient>> Connect(const Node& node, const Tokens& tokens) {
  KS_TRY(node.address);
  return HttpClient::Connect(*node.address, tokens.admin.empty() ? tokens.user : tokens.admin,
                             std::chrono::seconds(10), node.cert_file, node.tls_name);
}

// "localhost" has an address of each family, and a daemon seldom listens on both.
void DropUnusedLoopbacks(std::vector<Address>& addresses) {
  std::vector<Address> listening = addresses;
  std::erase_if(listening, [](const Address& address) {
    return !HttpClient::Connect(address, "", std::chrono::seconds(10)).ok();
  });
  addresses.resize(1);
  if (!listening.empty()) addresses = listening;
}

// An address that several URLs lead to is one node.
Result<std::vector<Node>> FindNodes(std::span<const std::string> urls, const ListenConfig& listen) {
  std::vector<Node> nodes;
  std::set<Address> seen;
  for (const std::string& text : urls) {
    KS_ASSIGN(const NodeUrl url, NodeUrl::Parse(text));
    Result<std::vector<Address>> addresses = url.Resolve();
    if (!addresses.ok()) {
      nodes.push_back({text, addresses.error()});
      continue;
    }
    const std::string& host = url.address.host;
    if (addresses->size() > 1 && EqualsIgnoringCase(host, "localhost"))
      DropUnusedLoopbacks(*addresses);
    const bool tls = url.tls.value_or(!listen.tls_cert.empty());
    for (const Address& address : *addresses) {
      if (!seen.insert(address).second) continue;
      nodes.push_back({address.host == host ? text : Cat(text, " (", address.ToString(), ")"),
                       address, tls ? listen.tls_cert : "", tls ? host : ""});
    }
  }
  return nodes;
}

Status OnOwnDaemon(ListenConfig listen, const NodeCommand& command) {
  if (listen.http.host == "0.0.0.0") listen.http.host = "127.0.0.1";
  if (listen.http.host == "::") listen.http.host = "::1";
  const auto client =
      Connect({.address = listen.http, .cert_file = listen.tls_cert}, listen.tokens);
  if (!client.ok()) {
    return Error{client.error().message +
                 "; is it running, and is --config the file that it runs with?"};
  }
  NodeOutput output;
  Status status = command(**client, output);
  std::cerr << output.warnings.str();
  std::cout << output.results.str();
  return status;
}

// One line goes beside the node's name, and several below it.
void Print(std::ostream& to, const Node& node, const std::string& lines) {
  if (lines.empty()) return;
  const bool several = std::ranges::count(lines, '\n') > 1;
  to << Printable(node.name) << (several ? ":\n" : ": ") << lines << (several ? "\n" : "")
     << std::flush;
}

}  // namespace

Status OnEachNode(const Daemons& daemons, Pace pace, const NodeCommand& command) {
  KS_ASSIGN(const ListenConfig listen, ListenOf(daemons.config_file));
  if (daemons.nodes.empty()) return OnOwnDaemon(listen, command);
  KS_ASSIGN(const std::vector<Node> nodes, FindNodes(daemons.nodes, listen));
  const auto run = [&](const Node& node) {
    NodeOutcome outcome;
    const auto client = Connect(node, listen.tokens);
    try {
      outcome.status = client.ok() ? command(**client, outcome.output) : client.status();
    } catch (const std::exception& error) {  // From JSON of another shape.
      outcome.status = Error{Cat("its reply is not understood: ", error.what())};
    }
    return outcome;
  };
  const auto launch = pace == Pace::kAtOnce ? std::launch::async : std::launch::deferred;
  std::vector<std::future<NodeOutcome>> outcomes;
  outcomes.reserve(nodes.size());
  for (const Node& node : nodes) outcomes.push_back(std::async(launch, run, std::cref(node)));

  std::vector<std::string> failed;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const NodeOutcome outcome = outcomes[i].get();
    Print(std::cerr, nodes[i], outcome.output.warnings.str());
    Print(std::cout, nodes[i], outcome.output.results.str());
    if (outcome.status.ok()) continue;
    Print(std::cerr, nodes[i], Printable(outcome.status.error().message) + "\n");
    failed.push_back(nodes[i].name);
  }
  if (failed.empty()) return {};
  return Error{Cat("failed on ", failed.size(), " of ", nodes.size(),
                   nodes.size() == 1 ? " node: " : " nodes: ", Join(failed, ", "))};
}

}  // namespace keysieve
