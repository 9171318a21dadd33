#pragma once

#include "guard/named_table.h"
#include "key/key.h"
#include "query/select.h"

namespace keysieve::query {

// Adds each value of a key's column that the server could take as equal to one of the term's, as
// the codec spells them. Returns false if those cannot be listed, or the server may fail instead.
bool AddEqualKeys(Product product, const KeyCodec& codec, const NamedTable::KeyColumn& column,
                  const Term& term, std::vector<std::string>& keys);

}  // namespace keysieve::query
