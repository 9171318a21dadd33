#pragma once

#include "query/select.h"

namespace keysieve::query {

enum class Parameters { kAsGiven, kWhateverFits };

// Whether each row of `table` that the statement can find meets `condition`, which names that
// table's columns. It says no unless that is plain to see.
bool Implies(const Select& select, const TableUse& table, const Term& condition,
             Parameters parameters = Parameters::kAsGiven);

}  // namespace keysieve::query
