#pragma once

#include <string>
#include <vector>

#include "cli/row_sample.h"

// The condition that `init` proposes for a table that keeps its deleted rows.
namespace keysieve {

struct SoftDeletes {
  std::string column;  // That seems to mark them. Empty if none does.
  std::string where;   // Empty if the rows do not tell which of them are live.
  size_t rows_tried = 0;
  size_t rows_met = 0;
  bool tried_all = false;
};

// By its name.
bool MarksDeletion(std::string_view column);

// The condition is as wide as it can be, since one that is too narrow denies rows.
SoftDeletes FindSoftDeletes(const TableOutline& outline, const Result<RowSample>& sample);

// Those that a partial index of the live rows may have. None leaves out a row that looks live.
std::vector<SoftDeletes> IndexConditions(const TableOutline& outline,
                                         const Result<RowSample>& sample);

}  // namespace keysieve
