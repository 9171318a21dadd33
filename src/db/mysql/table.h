#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "db/mysql/catalog.h"
#include "db/mysql/collation.h"
#include "db/mysql/dispatcher.h"
#include "db/table.h"

// Reads a table's schema from the server, for its source, its feed and the checks.
namespace keysieve::mysql {

// How a served column is stored, as far as that decides how it is read.
struct Storage {
  enum class Size { kShort, kLong, kUnbounded };

  Size size = Size::kShort;
  bool transcoded = false;   // It is text, and not in UTF-8.
  bool binary_json = false;  // MySQL's JSON, where JSON_STORAGE_SIZE() can measure it.
};

struct Table : SqlTable {
  struct Part {
    std::string type;  // With its collation.
    WireType wire_type = WireType::kOther;
    size_t prefix = 0;                           // Of it that the index holds, if not all.
    std::string collation_name;                  // Of text, as FullCollationName() gives it.
    std::shared_ptr<const Collation> collation;  // Of text, if supported.
  };

  TableName name;
  bool names_ignore_case = false;
  std::vector<Part> parts;                // For each of `key`.
  std::vector<Storage> storage;           // For each of `served`.
  std::vector<ColumnInfo> order_columns;  // For each of `order`.
  bool finds_by_primary = false;          // A row can be found again by a copy of `primary`.
  TableStamp stamp;                       // From before its columns were read.
  LoggedKey logged_key;
  std::vector<Ancestor> ancestors;
};

Result<Table> DescribeTable(Connection& connection, const CatalogEntry& entry,
                            const TableSpec& spec, Collations& collations);

}  // namespace keysieve::mysql
