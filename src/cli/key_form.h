#pragma once

#include "db/database.h"

namespace keysieve {

// What a key's binary columns hold, going by the table's first rows.
enum class KeyForm {
  kNotBinary,
  kUnknown,  // The rows do not tell.
  kPlainUuids,
  kSwappedUuids,
  kText,
  kOtherBytes,
};

KeyForm FindKeyForm(Database& database, TableSpec spec);

}  // namespace keysieve
