// The command line. It is all in one file because CLI11 is slow to compile.

#include <CLI/CLI.hpp>
#include <cmath>
#include <iostream>
#include <sstream>

#include "attack/bench.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/node_url.h"
#include "cli/url_password.h"
#include "tool/filter_commands.h"

namespace keysieve {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

using Action = std::function<Status()>;

// If the command is chosen, `chosen` becomes `body`.
CLI::App* AddCommand(CLI::App& parent, const char* name, const char* summary, Action& chosen,
                     Action body) {
  return parent.add_subcommand(name, summary)->callback([&chosen, body = std::move(body)] {
    chosen = body;
  });
}

// `target` is a uint64_t, or an optional one.
template <typename Count>
CLI::Option* AddCount(CLI::App& to, const std::string& name, Count& target, const std::string& help,
                      double most = 1e15) {
  const auto parse = [&target, name, most](const std::string& text) {
    const double count = ParseNumber<double>(text).value_or(0);
    // In many countries, 1.000 is a thousand.
    const bool ambiguous =
        text.find('.') != std::string::npos && Lower(text).find('e') == std::string::npos;
    if (!(count >= 1 && count <= most) || count != std::floor(count) || ambiguous) {
      throw CLI::ValidationError(
          name, Cat("expected a whole number from 1 to ", FormatCount(static_cast<uint64_t>(most)),
                    ", written as 1000 or 1e3"));
    }
    target = static_cast<uint64_t>(count);
  };
  return to.add_option_function<std::string>(name, parse, help)->type_name("N");
}

CLI::Option* AddRate(CLI::App& to, std::optional<double>& target, double usual) {
  const auto parse = [&target](const std::string& text) {
    target = ParseNumber<double>(text).value_or(0);
    const auto shape = PlanFilter(FilterKind::kClassic, 1, *target);
    if (!shape.ok()) throw CLI::ValidationError("--rate", shape.error().message);
  };
  return to
      .add_option_function<std::string>(
          "--rate", parse, "The false-positive rate; " + FormatShortest(usual) + " if left out")
      ->type_name("P");
}

void AddFilterCommands(CLI::App& app, FilterArguments& arguments, Action& chosen) {
  CLI::App& filter =
      *app.add_subcommand("filter", "Make and use filter files")->require_subcommand(1);
  const auto command = [&](const char* name, const char* summary,
                           Status (*body)(const FilterArguments&)) {
    CLI::App* added =
        AddCommand(filter, name, summary, chosen, [body, &arguments] { return body(arguments); });
    if (body != Dedupe) added->add_option("FILE", arguments.file, "The filter file")->required();
    added->add_option("INPUT", arguments.input, "A key a line; standard input if left out");
    added->add_option("--column", arguments.column, "Read this column of CSV")
        ->type_name("NAME")
        ->check([](const std::string& text) { return text.empty() ? "the name is empty" : ""; });
    return added;
  };

  CLI::App* build = command("build", "Make a filter of the input's keys", BuildFilter);
  const auto choose_kind = [&arguments](const std::string& name) {
    arguments.kind = static_cast<FilterKind>(std::ranges::find(kFilterKindNames, name) -
                                             kFilterKindNames.begin());
  };
  build
      ->add_option_function<std::string>(
          "--kind", choose_kind,
          "Blocked if left out; only counting can remove; exact is for integers")
      ->check(CLI::IsMember(
          std::vector<std::string>(kFilterKindNames.begin(), kFilterKindNames.end())));
  AddRate(*build, arguments.rate, kDefaultRate);
  AddCount(*build, "--capacity", arguments.capacity,
           "Keys to make room for; the input's if left out");

  command("add", "Add keys", AddToFilter);
  command("remove", "Remove keys that were added to a counting filter", RemoveFromFilter);
  command("check", "Print the keys that may be present", CheckFilter)
      ->add_flag("--absent", arguments.absent, "Print those that are surely absent instead");

  CLI::App* dedupe = command("dedupe", "Print each key's first occurrence", Dedupe);
  dedupe->add_option("--state", arguments.file, "Remember keys across runs in this file")
      ->type_name("FILE");
  AddRate(*dedupe, arguments.rate, kDefaultDedupeRate);
  AddCount(*dedupe, "--capacity", arguments.capacity, "Keys to make room for at first; it grows");

  AddCommand(filter, "info", "Describe a filter file", chosen,
             [&arguments] { return DescribeFilter(arguments.file); })
      ->add_option("FILE", arguments.file, "The filter file")
      ->required();
}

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

// A positional argument that is one of a few words. Completion takes them from the name of its
// type.
void AddChoice(CLI::App& to, const std::vector<std::string>& words, std::string& target,
               const char* help) {
  to.add_option("CHOICE", target, help)
      ->required()
      ->check(CLI::IsMember(words).description(""))
      ->type_name(Join(words, "|"));
}

void ListCompletions(const CLI::App& command, const std::string& path,
                     std::vector<Completions>& all) {
  Completions its{path};
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) its.options.push_back("--" + name);
    if (option->get_name() != "CHOICE") continue;
    const std::string choices = option->get_type_name();
    for (const std::string_view word : Split(choices, '|')) its.words.emplace_back(word);
  }
  for (const CLI::App* child : command.get_subcommands(nullptr)) {
    its.words.push_back(child->get_name());
    ListCompletions(*child, Cat(path, "/", child->get_name()), all);
  }
  all.push_back(std::move(its));
}

// What the command line has given, and the command that it has chosen.
struct Arguments {
  Daemons daemons() const { return {config, nodes}; }

  Action run;
  std::string config;
  std::vector<std::string> nodes;
  std::string guard;
  std::string choice;
  bool flag = false;  // The one that the command has.
  InitOptions init;
  BenchOptions bench;
  uint64_t keys = 0;
  FilterArguments filter;
};

CLI::Option* AddConfig(CLI::App& to, Arguments& given) {
  return to.add_option("-c,--config", given.config, "The config file")->type_name("FILE");
}

void AddDaemons(CLI::App& to, Arguments& given) {
  AddConfig(to, given);
  to.add_option("--node", given.nodes,
                "A node in place of the config's, or a name for several. May be repeated")
      ->type_name("URL")
      ->allow_extra_args(false)
      ->check([](const std::string& text) {
        const Result<NodeUrl> url = NodeUrl::Parse(text);
        return url.ok() ? "" : url.error().message;
      });
}

void AddConnectOptions(CLI::App& to, ConnectOptions& connect) {
  to.add_option("URL", connect.url,
                "mysql://USER@HOST:PORT/DATABASE, postgres://... or sqlite:PATH. The password "
                "may be in DB_PASSWORD")
      ->required();
  to.add_flag("--tls", connect.tls, "Connect by TLS, and verify the server's certificate");
  to.add_option("--tls-ca", connect.tls_ca, "The same, with this authority")
      ->type_name("FILE")
      ->check(CLI::ExistingFile);
  to.add_option("--tls-verify", connect.tls_verify,
                "The same, and check this much of the certificate")
      ->check(CLI::IsMember({"identity", "authority", "none"}));
  CLI::Option* cert =
      to.add_option("--tls-cert", connect.tls_cert, "The same, and log in with this certificate");
  CLI::Option* key = to.add_option("--tls-key", connect.tls_key, "The certificate's key");
  cert->type_name("FILE")->check(CLI::ExistingFile)->needs(key);
  key->type_name("FILE")->check(CLI::ExistingFile)->needs(cert);
}

void AddInit(CLI::App& app, InitOptions& init, Action& chosen) {
  CLI::App& to =
      *AddCommand(app, "init", "Print a config for tables", chosen, [&] { return Init(init); });
  AddConnectOptions(to, init);
  to.add_option("TABLE", init.tables, "The tables to guard")
      ->required()
      ->check([](const std::string& table) {  // An error about the table would quote its password.
        if (table.find("://") == std::string::npos) return std::string();
        return Cat("expected a table, not ", WithoutPassword(table), "; the one URL comes first");
      });
  to.add_option("--key", init.key, "The key's columns, with commas between, if not the primary key")
      ->type_name("COLUMNS");
  AddConnectOptions(
      *AddCommand(app, "discover", "Print a config for the lookups that often find nothing", chosen,
                  [&] { return Discover(init); }),
      init);
}

void AddStartCommands(CLI::App& app, Arguments& given) {
  AddCommand(app, "demo", "Attack a temporary SQLite table and count the wrong answers", given.run,
             [&] { return RunDemo(given.flag); })
      ->add_flag("--serve", given.flag,
                 "Keep the attack running, and print the status page's address");
  AddInit(app, given.init, given.run);

  CLI::App& doctor =
      *AddCommand(app, "doctor", "Check the database's settings, grants and tables", given.run,
                  [&] { return given.flag ? DoctorOffline(given.config) : Doctor(given.config); });
  AddConfig(doctor, given)->required();
  doctor.add_flag("--offline", given.flag, "Check the file alone");

  CLI::App& serve = *AddCommand(app, "serve", "Run the daemon", given.run,
                                [&] { return Serve(given.config, given.flag); });
  AddConfig(serve, given)->required();
  serve.add_flag("--wait", given.flag,
                 "Listen at once, and keep trying each database and table that is not there yet");

  CLI::App& uninstall =
      *AddCommand(app, "uninstall", "Remove what keysieve has added to the databases", given.run,
                  [&] { return Uninstall(given.config); });
  AddConfig(uninstall, given)->required();
}

void AddAdminCommands(CLI::App& app, Arguments& given) {
  CLI::App& status = *AddCommand(app, "status", "Show a running daemon's guards", given.run, [&] {
    return given.flag ? CheckReady(given.daemons()) : ShowStatus(given.daemons());
  });
  AddDaemons(status, given);
  status.add_flag("--ready", given.flag, "Only tell whether it is ready, and exit with 1 if not");

  CLI::App& rebuild = *AddCommand(app, "rebuild", "Have a running daemon rebuild a guard's filter",
                                  given.run, [&] { return Rebuild(given.daemons(), given.guard); });
  CLI::App& shadow = *AddCommand(
      app, "shadow", "Switch a running guard's shadow mode, in which it denies nothing", given.run,
      [&] {
        return SetShadow(given.daemons(), given.flag ? std::nullopt : std::optional(given.guard),
                         given.choice == "on");
      });
  for (CLI::App* command : {&rebuild, &shadow}) {
    command->add_option("GUARD", given.guard, "The guard's name")->required();
    AddDaemons(*command, given);
  }
  AddChoice(shadow, {"on", "off"}, given.choice, "Shadow mode");
  shadow.add_option("--all", given.choice, "Switch every guard, in place of GUARD and CHOICE")
      ->check(CLI::IsMember({"on", "off"}).description(""))
      ->type_name("on|off")
      ->excludes("GUARD")
      ->each([&shadow, &given](const std::string&) {
        given.flag = true;
        for (const char* name : {"GUARD", "CHOICE"}) shadow.get_option(name)->required(false);
      });
}

void AddToolCommands(CLI::App& app, Arguments& given) {
  CLI::App& bench =
      *AddCommand(app, "bench", "Replay an attack on your table and compare strategies", given.run,
                  [&] { return Bench(given.config, given.bench); });
  AddConfig(bench, given)->required();
  AddBenchOptions(bench, given.bench);

  CLI::App& plan = *AddCommand(app, "plan", "Print the size of a filter", given.run, [&] {
    return Plan(given.keys, given.filter.rate.value_or(kDefaultRate), given.flag);
  });
  AddCount(plan, "--keys", given.keys, "How many keys it is to hold")->required();
  AddRate(plan, given.filter.rate, kDefaultRate);
  plan.add_flag("--json", given.flag, "Print JSON");

  AddFilterCommands(app, given.filter, given.run);

  const auto complete = [&] {
    std::vector<Completions> all;
    ListCompletions(app, "", all);
    std::cout << CompletionScript(given.choice, all);
    return Status();
  };
  AddChoice(*AddCommand(app, "completion", "Print a script that completes commands in a shell",
                        given.run, complete),
            {"bash", "zsh"}, given.choice, "The shell");
}

int Main(int argc, char** argv) {
  CLI::App app("Keeps lookups of absent ids off a database, and never denies a row that exists.",
               "keysieve");
  app.set_version_flag("--version", Cat("keysieve ", Version()));
  app.require_subcommand(0, 1);
  Arguments given;
  AddStartCommands(app, given);
  AddAdminCommands(app, given);
  AddToolCommands(app, given);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream complaint;  // It may quote any argument.
    const int code = app.exit(error, std::cout, complaint);
    std::cerr << WithoutPassword(complaint.str());
    return code == 0 ? 0 : kBadUsage;
  }
  if (!given.run) {
    std::cerr << app.help();
    return kBadUsage;
  }
  Status status = given.run();
  if (status.ok() && std::cout.flush()) return 0;
  if (status.ok()) status = Error{"cannot write to standard output"};
  if (LogIsJson()) {
    LogError(status.error().message);
  } else {
    std::cerr << "keysieve: " << Printable(status.error().message) << '\n';
  }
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
