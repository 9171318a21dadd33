#pragma once

#include <string>
#include <vector>

#include "base/result.h"

// The subcommands that work with a database or a daemon. main.cc calls them.
namespace keysieve {

struct ConnectOptions {
  std::string url;
  bool tls = false;
  std::string tls_ca;
  std::string tls_verify;  // As in the config. May be empty.
  std::string tls_cert;
  std::string tls_key;
};

struct InitOptions : ConnectOptions {
  std::vector<std::string> tables;
  std::string key;  // Columns, with commas between. If empty, the indexes decide.
};

// `keysieve demo`: attacks a real daemon over HTTP while its table grows, checks every answer
// against the table, and prints the counts. Fails if an answer was wrong.
// With `serve`, it prints the status page's address and attacks gently until it is stopped.
Status RunDemo(bool serve);

// `keysieve init`: prints a config that guards the tables.
Status Init(const InitOptions& options);
// `keysieve discover`: the same for the lookups that often find nothing, by the server's
// statistics.
Status Discover(const ConnectOptions& options);

// `keysieve doctor`: prints each finding with its fix. Fails if one would stop the daemon.
Status Doctor(const std::string& config_file);
// `keysieve doctor --offline`: the same for the file alone.
Status DoctorOffline(const std::string& config_file);

// `keysieve uninstall`: removes what keysieve has added to the config's databases, and prints each
// statement.
Status Uninstall(const std::string& config_file);

// `keysieve serve`: runs until it is told to stop, and reloads on SIGHUP.
Status Serve(const std::string& config_file, bool wait);

// The rest are for running daemons.
struct Daemons {
  // Has the tokens and the address. If empty, ./keysieve.toml if there is one, else the defaults.
  std::string config_file;
  // URLs, in place of that address. Each is tried, and the command fails if one does.
  std::vector<std::string> nodes;
};

// Whether a keysieve answers there.
bool IsRunning(const std::string& config_file);

// `keysieve status`: prints the guards as a table.
Status ShowStatus(const Daemons& daemons);
// `keysieve status --ready`: fails unless all are ready.
Status CheckReady(const Daemons& daemons);

// `keysieve shadow`.
// Without a `guard`, of all.
Status SetShadow(const Daemons& daemons, const std::optional<std::string>& guard, bool on);

// `keysieve rebuild`: one node after another. Returns when the builds have finished.
Status Rebuild(const Daemons& daemons, const std::string& guard);

}  // namespace keysieve
