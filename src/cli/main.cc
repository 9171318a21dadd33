#include <CLI/CLI.hpp>
#include <iostream>

#include "attack/bench.h"
#include "attack/demo.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/tool_options.h"

namespace keysieve {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

void AddBenchOptions(CLI::App& to, BenchOptions& bench) {
  to.add_option("--guard", bench.guard, "Which guard, if the config has several")
      ->type_name("NAME");
  AddCount(to, "--requests", bench.attack.requests, "For each strategy; 200000 if left out", 1e7);
  AddCount(to, "--connections", bench.connections, "256 if left out", 4000);
  const auto set_share = [&bench](const std::string& text) {
    const double share = ParseNumber<double>(text).value_or(-1);
    if (std::isnan(share) || share < 0 || share > 1) {
      throw CLI::ValidationError("--absent", "expected a share from 0 to 1, such as 0.8");
    }
    bench.attack.absent_share = share;
  };
  to.add_option_function<std::string>("--absent", set_share,
                                      "The share of requests for absent keys; 0.8 if left out")
      ->type_name("P");
  to.add_option_function<std::string>(
        "--choice", [&bench](const std::string& name) { bench.attack.zipf = name == "zipf"; },
        "How real keys are chosen; uniform if left out")
      ->check(CLI::IsMember({"uniform", "zipf"}));
  to.add_flag("--json", bench.json, "Print JSON");
}

int Main(int argc, char** argv) {
  CLI::App app("Keeps lookups of absent ids off a database, and never denies a row that exists.",
               "keysieve");
  app.set_version_flag("--version", "keysieve " KEYSIEVE_VERSION);
  app.require_subcommand(0, 1);
  std::function<Status()> run;
  const auto command = [&](const char* name, const char* summary, std::function<Status()> body) {
    return AddCommand(app, name, summary, run, std::move(body));
  };

  std::string config;
  const auto add_config = [&config](CLI::App* to) {
    return to->add_option("-c,--config", config, "The config file")->type_name("FILE");
  };
  bool serve = false;
  command("demo", "Attack a temporary SQLite table and count the wrong answers", [&] {
    return RunDemo(serve);
  })->add_flag("--serve", serve, "Keep the attack running, and print the status page's address");

  InitOptions init;
  CLI::App* init_command =
      command("init", "Print a config for a table", [&] { return Init(init); });
  init_command
      ->add_option("URL", init.url,
                   "mysql://USER@HOST:PORT/DATABASE, postgres://... or sqlite:PATH. The password "
                   "may be in DB_PASSWORD")
      ->required();
  init_command->add_option("TABLE", init.table, "The table to guard")->required();
  init_command->add_option("--key", init.key, "The key column, if not the primary key")
      ->type_name("COLUMN");
  init_command->add_flag("--tls", init.tls, "Connect by TLS, and verify the server's certificate");
  init_command->add_option("--tls-ca", init.tls_ca, "The same, with this authority")
      ->type_name("FILE")
      ->check(CLI::ExistingFile);

  add_config(command("doctor", "Check the database's settings, grants and tables", [&] {
    return Doctor(config);
  }))->required();
  add_config(command("serve", "Run the daemon", [&] { return Serve(config); }))->required();
  add_config(
      command("status", "Show a running daemon's guards", [&] { return ShowStatus(config); }));

  std::string guard;
  CLI::App* rebuild = command("rebuild", "Have a running daemon rebuild a guard's filter",
                              [&] { return Rebuild(config, guard); });
  rebuild->add_option("GUARD", guard, "The guard's name")->required();
  add_config(rebuild);

  BenchOptions bench;
  CLI::App* bench_command =
      command("bench", "Replay an attack on your table and compare strategies",
              [&] { return Bench(config, bench); });
  add_config(bench_command)->required();
  AddBenchOptions(*bench_command, bench);

  AddPlanCommand(app, run);
  AddFilterCommands(app, run);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (!run) {
    std::cerr << app.help();
    return kBadUsage;
  }
  Status status = run();
  if (status.ok() && std::cout.flush()) return 0;
  if (status.ok()) status = Error{"cannot write to standard output"};
  std::cerr << "keysieve: " << Printable(status.error().message) << '\n';
  return kFailure;
}

}  // namespace
}  // namespace keysieve

int main(int argc, char** argv) {
  try {
    return keysieve::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "keysieve: " << error.what() << '\n';
    return keysieve::kFailure;
  }
}
