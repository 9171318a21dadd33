#include "db/postgres/key_index.h"

#include "base/text.h"

namespace keysieve::postgres {

// A B-tree's strategies 1, 3 and 5 are <, = and >. Its = must be that of the type's default class.
// Values with equal bytes are equal in every collation, so any will do for a deterministic column.
Status MatchKeyIndex(Connection& connection, const std::string& type, Table& table) {
  constexpr const char* kIndexes = R"sql(
    WITH operators AS NOT MATERIALIZED (
      SELECT amopfamily AS family, amopstrategy AS strategy, amoprighttype AS operand, amopopr,
        format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) AS name
      FROM pg_amop JOIN pg_operator o ON o.oid = amopopr WHERE amoplefttype = $3::regtype)
    SELECT (SELECT format('COLLATE %s.%I ', collnamespace::regnamespace, collname) FROM pg_collation
        WHERE oid = indcollation[0] AND oid <> attcollation),
      greater.name, less.name, indoption[0] IN (1, 2)
    FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    JOIN pg_opclass c ON c.oid = indclass[0] AND opcintype = $3::regtype
    JOIN operators less ON (less.family, less.strategy, less.operand) = (opcfamily, 1, opcintype)
    JOIN operators equal
      ON (equal.family, equal.strategy, equal.operand) = (opcfamily, 3, $4::regtype::oid)
    JOIN operators greater
      ON (greater.family, greater.strategy, greater.operand) = (opcfamily, 5, $4::regtype::oid)
    WHERE indrelid = to_regclass($1) AND attname = $2
      AND indisunique AND indisvalid AND indnkeyatts = 1 AND indpred IS NULL
      AND (indcollation[0] = attcollation
        OR (SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation))
      AND EXISTS (SELECT FROM pg_opclass usual JOIN pg_amop ON amopfamily = usual.opcfamily
        WHERE usual.opcdefault AND usual.opcintype = c.opcintype AND usual.opcmethod = c.opcmethod
        AND amopstrategy = 3 AND amopopr = equal.amopopr)
    ORDER BY indcollation[0] <> attcollation, NOT opcdefault, indexrelid LIMIT 1)sql";
  KS_ASSIGN(const Rows rows,
            connection.Select(kIndexes, {table.name, table.key, type, table.key_type}));
  if (rows.empty()) {
    return Error{Cat("no unique index of ", table.name, ".", table.key,
                     " compares as the column's own = does, so each read would scan the table; "
                     "make one with: CREATE UNIQUE INDEX ON ",
                     table.name, " (", Quote(table.key, '"'), ");")};
  }
  const std::vector<std::string>& index = rows[0];
  table.index_collation = index[0];
  table.greater = index[0] + index[1];
  table.order =
      Cat(" ", index[0], "USING ", index[2], index[3] == "t" ? " NULLS FIRST" : " NULLS LAST");
  return {};
}

}  // namespace keysieve::postgres
