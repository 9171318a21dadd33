#pragma once

#include <CLI/CLI.hpp>
#include <cmath>

#include "base/text.h"
#include "tool/filter_commands.h"
#include "tool/reports.h"

// The command lines of `plan` and `filter`. Only main.cc includes this: CLI11 is slow to compile.
namespace keysieve {

using Action = std::function<Status()>;

// If the command is chosen, `chosen` becomes `body`.
inline CLI::App* AddCommand(CLI::App& parent, const char* name, const char* summary, Action& chosen,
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

inline CLI::Option* AddRate(CLI::App& to, std::optional<double>& target, double usual) {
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

inline void AddPlanCommand(CLI::App& app, Action& chosen) {
  static std::optional<uint64_t> keys;
  static std::optional<double> rate;
  static bool json = false;
  CLI::App* plan = AddCommand(app, "plan", "Print the size of a filter", chosen,
                              [] { return Plan(*keys, rate.value_or(kDefaultRate), json); });
  AddCount(*plan, "--keys", keys, "How many keys it is to hold")->required();
  AddRate(*plan, rate, kDefaultRate);
  plan->add_flag("--json", json, "Print JSON");
}

inline void AddFilterCommands(CLI::App& app, Action& chosen) {
  static FilterArguments arguments;
  CLI::App& filter =
      *app.add_subcommand("filter", "Make and use filter files")->require_subcommand(1);
  const auto command = [&](const char* name, const char* summary,
                           Status (*body)(const FilterArguments&)) {
    CLI::App* added = AddCommand(filter, name, summary, chosen, [body] { return body(arguments); });
    if (body != Dedupe) added->add_option("FILE", arguments.file, "The filter file")->required();
    added->add_option("INPUT", arguments.input, "A key a line; standard input if left out");
    added->add_option("--column", arguments.column, "Read this column of CSV")
        ->type_name("NAME")
        ->check([](const std::string& text) { return text.empty() ? "the name is empty" : ""; });
    return added;
  };

  CLI::App* build = command("build", "Make a filter of the input's keys", BuildFilter);
  const auto choose_kind = [](const std::string& name) {
    arguments.kind = static_cast<FilterKind>(std::ranges::find(kFilterKindNames, name) -
                                             kFilterKindNames.begin());
  };
  build
      ->add_option_function<std::string>("--kind", choose_kind,
                                         "Blocked if left out; only counting can remove")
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
             [] { return DescribeFilter(arguments.file); })
      ->add_option("FILE", arguments.file, "The filter file")
      ->required();
}

}  // namespace keysieve
