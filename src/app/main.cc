#include <CLI/CLI.hpp>
#include <iostream>

#include "app/demo.h"
#include "app/serve.h"
#include "base/text.h"

namespace keysieve {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

int Main(int argc, char** argv) {
  CLI::App app("Keeps lookups of absent ids off a database, and never denies a row that exists.",
               "keysieve");
  app.set_version_flag("--version", "keysieve " KEYSIEVE_VERSION);
  app.require_subcommand(0, 1);
  std::function<Status()> run;
  const auto command = [&](const char* name, const char* summary, std::function<Status()> body) {
    return app.add_subcommand(name, summary)->callback([&run, body = std::move(body)] {
      run = body;
    });
  };

  std::string config;
  command("demo", "Attack a temporary SQLite table and count the wrong answers", RunDemo);
  command("serve", "Run the daemon", [&] { return Serve(config); })
      ->add_option("-c,--config", config, "The config file")
      ->type_name("FILE")
      ->required();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (!run) {
    std::cerr << app.help();
    return kBadUsage;
  }
  const Status status = run();
  if (status.ok()) return 0;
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
