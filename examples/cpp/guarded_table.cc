// A guard inside the process. The map stands for your database.

#include <keysieve/table_guard.h>

#include <iostream>

using keysieve::TableGuard;
using Rows = std::map<std::string, std::string>;

int main() {
  const Rows table = {{"7", "SPRING"}};
  const auto load = [&](std::span<const std::string> keys) {
    Rows found;
    for (const std::string& key : keys) {
      if (const auto row = table.find(key); row != table.end()) found.insert(*row);
    }
    return found;
  };
  const auto scan = [&](const auto& visit) {
    for (const auto& [key, row] : table) visit(key);
    return keysieve::Status();
  };

  const auto guard = TableGuard::Start({load, scan}, {});
  if (!guard.ok()) {
    std::cerr << guard.error().message << '\n';
    return 1;
  }
  for (const char* key : {"7", "8"}) {
    const auto [outcome, text] = guard->Get(key);
    std::cout << key << ": " << (outcome == TableGuard::Answer::Outcome::kAbsent ? "absent" : text)
              << '\n';
  }
}
