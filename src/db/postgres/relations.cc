#include "db/postgres/relations.h"

#include <array>

#include "base/text.h"

namespace keysieve::postgres {
namespace {

constexpr const char* kNoFeed =
    "; guard an ordinary table, or do without the promise by database.feed = \"none\"";

// Once a table is published, its UPDATEs and DELETEs fail unless it has a replica identity.
Status DescribeTree(Connection& connection, Table& table) {
  constexpr const char* kRelations = R"sql(
    SELECT c.oid, c.oid::regclass, relkind, relpersistence,
      relispartition OR c.oid = to_regclass($1), relreplident = 'f' OR i.indrelid IS NOT NULL,
      relreplident = 'f' OR (i.indkey::int2[])[:i.indnkeyatts - 1] @> ARRAY(SELECT attnum
        FROM pg_attribute WHERE attrelid = c.oid AND attname = ANY ($2::name[])),
      EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate),
      EXISTS (SELECT FROM pg_attribute g
        WHERE g.attrelid = c.oid AND g.attgenerated <> '' AND NOT g.attisdropped
        AND (relreplident = 'f' OR g.attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1]))),
      (SELECT amname FROM pg_am WHERE oid = relam AND amhandler <> 'heap_tableam_handler'::regproc),
      CASE WHEN relreplident <> 'f' THEN format('%s.%I', relnamespace::regnamespace, relname) END,
      bool_or(EXISTS (SELECT FROM pg_publication_rel WHERE prattrs IS NOT NULL AND prrelid = ANY (
        c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid))))) OVER ()
    FROM tree CROSS JOIN LATERAL (SELECT * FROM pg_class WHERE oid = tree.oid OFFSET 0) c
    LEFT JOIN LATERAL (SELECT * FROM pg_index WHERE indrelid = c.oid OFFSET 0) i
      ON indimmediate AND indisvalid
      AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident))sql";
  KS_ASSIGN(const Rows rows, connection.Select(Cat(WithTree("$1"), kRelations),
                                               {table.name, ArrayOf(NamesOf(table.key))}));
  const bool minds_generated = connection.version() >= 180'000;
  for (const auto& row : rows) {
    table.may_have_full_identity = !minds_generated && row[11] != "t";
    table.relations.insert(ParseNumber<uint32_t>(row[0]).value_or(0));
    const std::string& name = row[1];
    std::string& why = table.unfollowable;
    if (row[2] == "p") {
      if (row[7] == "t") continue;
      why = Cat(name, " has no primary key, so new partitions would lack a replica identity and ",
                "refuse UPDATEs once it is published; add one");
    } else if (row[2] != "r" || row[3] != "p") {
      why = Cat(name,
                " is unlogged or foreign, so its changes are not in the WAL; run: ", "ALTER TABLE ",
                name, " SET LOGGED;");
    } else if (row[4] != "t") {
      why = Cat(name, " inherits from ", table.name,
                ", whose index does not cover it; use partitions");
    } else if (!row[9].empty()) {
      why = Cat(name, " is stored by the access method ", row[9],
                ", which may not write its changes to the WAL", kNoFeed);
    } else if (row[5] != "t") {
      why = Cat(name, " has no replica identity, so publishing it would make its UPDATEs fail; ",
                "add a primary key");
      if (table.may_have_full_identity)
        why += Cat(", or run: ALTER TABLE ", name, " REPLICA IDENTITY FULL;");
    } else if (row[8] == "t" && minds_generated) {
      why = Cat("the replica identity of ", name,
                " has a generated column, so publishing it would make its UPDATEs fail; give it a "
                "primary key without one, and run: ALTER TABLE ",
                name, " REPLICA IDENTITY DEFAULT;");
    } else {
      table.key_in_identity &= row[6] == "t";
      if (table.may_have_full_identity && !row[10].empty())
        table.could_have_full_identity.push_back(row[10]);
    }
  }
  return {};
}

// These extensions keep a table's rows in other tables, or on other servers.
Status DescribeExtensions(Connection& connection, Table& table) {
  struct Extension {
    const char* catalog;
    const char* lists_table;
    const char* kind;
  };
  constexpr std::array kExtensions = {
      Extension{"pg_catalog.pg_dist_partition", "logicalrelid = to_regclass($1)", "a Citus table"},
      Extension{"_timescaledb_catalog.hypertable", "format('%I.%I', schema_name, table_name) = $1",
                "a TimescaleDB hypertable"}};
  for (const auto& [catalog, lists_table, kind] : kExtensions) {
    KS_ASSIGN(const Rows installed,
              connection.Select("SELECT 1 WHERE to_regclass($1) IS NOT NULL", {catalog}));
    if (installed.empty()) continue;
    KS_ASSIGN(
        const Rows listed,
        connection.Select(Cat("SELECT 1 FROM ", catalog, " WHERE ", lists_table), {table.name}));
    if (listed.empty()) continue;
    table.unfollowable =
        Cat(table.name, " is ", kind, ", whose changes are not in this server's WAL under its name",
            kNoFeed);
  }
  return {};
}

}  // namespace

Status DescribeRelations(Connection& connection, Table& table) {
  KS_TRY(DescribeTree(connection, table));
  return DescribeExtensions(connection, table);
}

}  // namespace keysieve::postgres
