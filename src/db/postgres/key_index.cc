#include "db/postgres/key_index.h"

#include "base/text.h"

namespace keysieve::postgres {
namespace {

// How an index compares one of its columns.
struct Operators {
  std::string collation;  // A COLLATE clause, if it has another than the column.
  bool deterministic;
  std::string less;
  std::string equal;
  std::string greater;
  bool nulls_first;
};

// A B-tree's strategies 1, 3 and 5 are <, = and >. Its = must be that of the type's default class.
// Values with equal bytes are equal in every collation, so any will do for a deterministic column.
Result<std::optional<Operators>> OperatorsOf(Connection& connection, const Index& index,
                                             size_t place, const Table::Part& part) {
  constexpr const char* kOperators = R"sql(
    WITH operators AS NOT MATERIALIZED (
      SELECT amopfamily AS family, amopstrategy AS strategy, amoprighttype AS operand, amopopr,
        format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) AS name
      FROM pg_amop JOIN pg_operator o ON o.oid = amopopr WHERE amoplefttype = $3::regtype)
    SELECT (SELECT format('COLLATE %s.%I ', collnamespace::regnamespace, collname) FROM pg_collation
        WHERE oid = indcollation[$2] AND oid <> attcollation),
      (SELECT collisdeterministic FROM pg_collation WHERE oid = indcollation[$2] AND oid <> attcollation),
      less.name, equal.name, greater.name, indoption[$2] & 2 = 2
    FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[$2]
    JOIN pg_opclass c ON c.oid = indclass[$2] AND opcintype = $3::regtype
    JOIN operators less ON (less.family, less.strategy, less.operand) = (opcfamily, 1, opcintype)
    JOIN operators equal
      ON (equal.family, equal.strategy, equal.operand) = (opcfamily, 3, $4::regtype::oid)
    JOIN operators greater
      ON (greater.family, greater.strategy, greater.operand) = (opcfamily, 5, $4::regtype::oid)
    WHERE indexrelid = to_regclass($1) AND (indcollation[$2] = attcollation
        OR (SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation))
      AND EXISTS (SELECT FROM pg_opclass usual JOIN pg_amop ON amopfamily = usual.opcfamily
        WHERE usual.opcdefault AND usual.opcintype = c.opcintype AND usual.opcmethod = c.opcmethod
        AND amopstrategy = 3 AND amopopr = equal.amopopr))sql";
  KS_ASSIGN(const Rows rows,
            connection.Select(kOperators, {index.name, Cat(place), part.indexed_type, part.type}));
  if (rows.empty()) return std::optional<Operators>();
  const std::vector<std::string>& row = rows[0];
  return std::optional(Operators{row[0], row[1] != "f", row[2], row[3], row[4], row[5] == "t"});
}

// Whether the planner can prove that a partial index has every row that the guard wants.
Result<bool> HasAllRows(Connection& connection, const Index& index, const Table& table) {
  KS_ASSIGN(
      const auto predicate,
      connection.SelectOne(
          "SELECT pg_get_expr(indpred, indrelid) FROM pg_index WHERE indexrelid = to_regclass($1)",
          {index.name}));
  std::string left_out = Cat("(", predicate[0], ") IS NOT TRUE");
  for (const KeyPart& part : table.key) left_out += Cat(" AND ", part.expression, " IS NOT NULL");
  KS_ASSIGN(const auto plan,
            connection.SelectOne(
                Cat("SET LOCAL constraint_exclusion = on; EXPLAIN (FORMAT YAML) SELECT FROM ",
                    table.from, " WHERE ", table.Matching(left_out))));
  return plan[0].find("Relation Name:") == std::string::npos;
}

// Empty if the index does not serve.
Result<std::vector<Operators>> Match(Connection& connection, const KeyIndex& each,
                                     const Table& table) {
  std::vector<Operators> columns;
  for (const size_t part : each.key_parts) {
    KS_ASSIGN(const auto found,
              OperatorsOf(connection, *each.index, columns.size(), table.parts[part]));
    // Or a page would skip keys that only the index takes for its last one.
    if (!found || (!found->deterministic && !each.unique)) return std::vector<Operators>();
    columns.push_back(*found);
  }
  if (!each.index->partial) return columns;
  KS_ASSIGN(const bool complete, HasAllRows(connection, *each.index, table));
  return complete ? columns : std::vector<Operators>();
}

void UseOperators(const KeyIndex& chosen, std::span<const Operators> columns, Table& table) {
  const bool backwards = chosen.index->parts[0].descending;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Operators& column = columns[i];
    const bool descends = IsAgainstFirst(*chosen.index, i);
    table.parts[chosen.key_parts[i]].index_collation = column.collation;
    table.order[i].equals = column.collation + column.equal;
    table.order[i].after = column.collation + (descends ? column.less : column.greater);
    table.order[i].order =
        Cat(" ", column.collation, "USING ", descends ? column.greater : column.less,
            column.nulls_first != backwards ? " NULLS FIRST" : " NULLS LAST");
  }
}

}  // namespace

Result<std::vector<Index>> ReadIndexes(Connection& connection, const std::string& table) {
  constexpr const char* kIndexes = R"sql(
    SELECT indexrelid::regclass, indisunique, indisprimary, indpred IS NOT NULL,
      (SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = indkey[place]),
      indoption[place] & 1 = 1
    FROM pg_index JOIN pg_opclass c ON c.oid = indclass[0], generate_series(0, indnkeyatts - 1) place
    WHERE indrelid = to_regclass($1) AND indisvalid
      AND (indisunique OR opcmethod = (SELECT oid FROM pg_am WHERE amname = 'btree'))
    ORDER BY indcollation[0] <> (SELECT attcollation FROM pg_attribute
        WHERE attrelid = indrelid AND attnum = indkey[0]),
      NOT opcdefault, NOT indisprimary, indexrelid, place)sql";
  KS_ASSIGN(const Rows rows, connection.Select(kIndexes, {table}));
  std::vector<Index> indexes;
  for (const auto& row : rows) {
    if (indexes.empty() || indexes.back().name != row[0]) {
      indexes.push_back({.name = row[0],
                         .unique = row[1] == "t",
                         .primary = row[2] == "t",
                         .partial = row[3] == "t"});
    }
    indexes.back().parts.push_back({row[4], row[5] == "t"});
  }
  return indexes;
}

Status DescribeIndex(Connection& connection, Table& table) {
  KS_TRY(RequireIndexed(table.spec));
  KS_ASSIGN(const auto indexes, ReadIndexes(connection, table.name));
  const std::vector<KeyIndex> ranked = RankIndexes(indexes, table);
  for (const KeyIndex& each : ranked) {
    KS_ASSIGN(const auto columns, Match(connection, each, table));
    if (columns.empty()) continue;
    UseIndex(each, indexes, '"', table);
    UseOperators(each, columns, table);
    // No hint keeps the planner to the index. Asked for an order, it may go by the primary key, and
    // read the whole table for a key that is absent.
    table.ordered = table.primary.empty();
    KS_ASSIGN(const auto shape,
              connection.SelectOne(
                  Cat("SELECT ", kIndexShape, " FROM pg_index WHERE indexrelid = to_regclass($1)"),
                  {each.index->name}));
    table.index_shape = shape[0];
    return {};
  }
  return NoIndex(table.name, table.key, ranked, CreateIndex("", table.name, table.key));
}

}  // namespace keysieve::postgres
