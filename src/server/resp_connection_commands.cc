#include <array>

#include "server/access.h"
#include "server/resp_call.h"

namespace keysieve {
namespace {

// Clients choose what to send by this.
constexpr std::string_view kRedisVersion = "7.0.0";
constexpr size_t kMaxNameBytes = 1024;

// With no token set, any password will do, so that a client can keep the one that it had for Redis.
bool Authenticate(const RespCall& call, std::string_view password) {
  const Tokens& tokens = call.catalog->tokens;
  const bool accepted = tokens.user.empty() || IsUserToken(tokens, password);
  if (!accepted) call.Fail("WRONGPASS the password is not listen.token");
  call.client.authenticated |= accepted;
  return accepted;
}

void Auth(const RespCall& call) {
  if (Authenticate(call, call.arguments.back())) call.Reply().Simple("OK");
}

void Hello(const RespCall& call) {
  RespClient& client = call.client;
  const std::string_view current = client.resp3 ? "3" : "2";
  const std::string_view version = call.arguments.empty() ? current : call.arguments[0];
  if (version != "2" && version != "3") return call.Fail("NOPROTO unsupported protocol version");
  for (size_t i = 1; i < call.arguments.size(); ++i) {
    const size_t left = call.arguments.size() - i - 1;
    if (EqualsIgnoringCase(call.arguments[i], "AUTH") && left >= 2) {
      i += 2;
      if (!Authenticate(call, call.arguments[i])) return;
    } else if (EqualsIgnoringCase(call.arguments[i], "SETNAME") && left >= 1) {
      client.name = call.arguments[++i].substr(0, kMaxNameBytes);
    } else {
      return call.Fail("ERR expected HELLO [VERSION [AUTH USER PASSWORD] [SETNAME NAME]]");
    }
  }
  if (!client.authenticated) return call.Fail("NOAUTH send listen.token as the password");
  call.batch.Send(client.resp3);
  client.resp3 = version == "3";
  RespWriter out = call.Reply();
  out.Map(7);
  for (const std::string_view word : {"server", "keysieve", "version"}) out.Bulk(word);
  out.Bulk(kRedisVersion);
  out.Bulk("proto");
  out.Integer(client.resp3 ? 3 : 2);
  out.Bulk("id");
  out.Integer(client.id);
  for (const char* word : {"mode", "standalone", "role", "master", "modules"}) out.Bulk(word);
  out.Array(0);
}

void Client(const RespCall& call) {
  const std::string subcommand = Lower(call.arguments[0].substr(0, 16));
  RespWriter out = call.Reply();
  if (subcommand == "setname" && call.arguments.size() == 2) {
    call.client.name = call.arguments[1].substr(0, kMaxNameBytes);
    out.Simple("OK");
  } else if (subcommand == "getname") {
    call.client.name.empty() ? out.Nil() : out.Bulk(call.client.name);
  } else if (subcommand == "id") {
    out.Integer(call.client.id);
  } else if (subcommand == "setinfo") {
    out.Simple("OK");
  } else {
    out.Fail(Cat("ERR unknown subcommand ", Excerpt(call.arguments[0]), " of CLIENT"));
  }
}

void Echo(const RespCall& call) { call.Reply().Bulk(call.arguments[0]); }

void Ping(const RespCall& call) {
  call.arguments.empty() ? call.Reply().Simple("PONG") : Echo(call);
}

// Every database number has the same guards.
void Select(const RespCall& call) {
  if (!ParseNumber<uint32_t>(call.arguments[0])) return call.Fail("ERR invalid DB index");
  call.Reply().Simple("OK");
}

// Never loading: lookups are answered during the first build too.
void Info(const RespCall& call) {
  call.Reply().Bulk(Cat("# Server\r\nserver_name:keysieve\r\nredis_version:", kRedisVersion,
                        "\r\nredis_mode:standalone\r\n\r\n# Persistence\r\nloading:0\r\n\r\n"
                        "# Replication\r\nrole:master\r\n\r\n# Cluster\r\ncluster_enabled:0\r\n"));
}

void Command(const RespCall& call) {
  const std::string_view subcommand = call.arguments.empty() ? "" : call.arguments[0];
  if (EqualsIgnoringCase(subcommand, "COUNT")) return call.Reply().Integer(0);
  EqualsIgnoringCase(subcommand, "DOCS") ? call.Reply().Map(0) : call.Reply().Array(0);
}

void Config(const RespCall& call) {
  if (EqualsIgnoringCase(call.arguments[0], "GET")) return call.Reply().Map(0);
  call.Fail(Cat("ERR unknown subcommand ", Excerpt(call.arguments[0]), " of CONFIG"));
}

void Quit(const RespCall& call) {
  call.Reply().Simple("OK");
  call.client.quit = true;
}

constexpr std::array kCommands = std::to_array<RespCommand>({
    {"PING", 0, 1, Ping},
    {"ECHO", 1, 1, Echo},
    {"AUTH", 1, 2, Auth},
    {"HELLO", 0, 6, Hello},
    {"SELECT", 1, 1, Select},
    {"CLIENT", 1, RespCommand::kMany, Client},
    {"INFO", 0, RespCommand::kMany, Info},
    {"COMMAND", 0, RespCommand::kMany, Command},
    {"CONFIG", 1, RespCommand::kMany, Config},
    {"QUIT", 0, 0, Quit},
});

}  // namespace

std::span<const RespCommand> ConnectionCommands() { return kCommands; }

}  // namespace keysieve
