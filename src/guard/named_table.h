#pragma once

#include <memory>
#include <string>
#include <vector>

namespace keysieve {

class WeightTable;

// A guarded table as an application's SQL sees it, for the query guard.
struct NamedTable {
  struct KeyColumn {
    std::string name;
    int bits = 64;                               // Of an integer, if a wider one is an error.
    bool holds_any_type = false;                 // So a value that is no key may still find a row.
    std::shared_ptr<const WeightTable> charset;  // Null if it has all of Unicode.
  };

  // One run of the server that the feed follows, as query/session.cc has a session tell it.
  std::string server;
  std::string schema;
  std::string name;
  bool names_ignore_case = false;
  std::vector<KeyColumn> key;
  std::string condition;  // The guard's, as that server is given it. May be empty.
};

}  // namespace keysieve
