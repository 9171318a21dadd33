#include "db/mysql/columns.h"

#include "base/text.h"

namespace keysieve::mysql {

std::string Where(const TableName& name) {
  return Cat(" WHERE TABLE_SCHEMA = ", TextLiteral(name.schema),
             " AND TABLE_NAME = ", TextLiteral(name.table));
}

}  // namespace keysieve::mysql
