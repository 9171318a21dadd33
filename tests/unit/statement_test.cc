#include "db/mysql/statement.h"

#include <gtest/gtest.h>

namespace keysieve::mysql {
namespace {

bool Touches(const char* sql, const char* schema = "shop") {
  const StatementEffect effect = EffectOf(sql, schema);
  EXPECT_FALSE(effect.writes_rows) << sql;
  return effect.Touches({"shop", "t"});
}

TEST(Statement, DdlOnTheTableIsSeenHoweverItIsWritten) {
  for (const char* sql :
       {"TRUNCATE t", "truncate table `t`", "/* gh-ost */ ALTER TABLE shop . t ADD a INT",
        "-- note\nALTER ONLINE IGNORE TABLE \"t\" FORCE", "# note\nDROP TABLE IF EXISTS a, t",
        "/*!40000 ALTER TABLE `t` DISABLE KEYS */", "RENAME TABLE a TO b, b TO t",
        "ALTER TABLE a RENAME TO t", "ALTER TABLE a RENAME t", "CREATE OR REPLACE TABLE t (a INT)",
        "ALTER TABLE a EXCHANGE PARTITION p WITH TABLE t", "DROP INDEX i ON t", "DROP SCHEMA shop",
        "SET STATEMENT lock_wait_timeout = 1 FOR ALTER TABLE t FORCE", "REPAIR TABLE t",
        "TRUNCATE TABLE .t", "DROP TABLE a, .t", "RENAME TABLE a TO .t"}) {
    EXPECT_TRUE(Touches(sql)) << sql;
  }
  EXPECT_TRUE(Touches("TRUNCATE `shop`.`t`", "other"));
}

TEST(Statement, DdlThatOnlyMentionsTheTableIsHarmless) {
  for (const char* sql :
       {"TRUNCATE t2", "TRUNCATE other.t", "CREATE TABLE a LIKE t", "CREATE INDEX t ON a (t)",
        "ALTER TABLE a ADD FOREIGN KEY (t) REFERENCES t (id)", "DROP TEMPORARY TABLE t",
        "ALTER TABLE a COMMENT 'RENAME TO t'", "CREATE VIEW v AS SELECT * FROM t", "COMMIT",
        "GRANT SELECT ON t TO u", "XA END 'x'", "ANALYZE TABLE t", "CREATE DATABASE shop"}) {
    EXPECT_FALSE(Touches(sql)) << sql;
  }
  EXPECT_FALSE(Touches("TRUNCATE t", "other"));
}

TEST(Statement, NamesBeyondAsciiMatchInAnyCharsetOrCase) {
  EXPECT_TRUE(EffectOf("TRUNCATE \xb6\xa9\xb5\xa5", "shop").Touches({"shop", "订单"}));
  EXPECT_TRUE(EffectOf("TRUNCATE CAFÉ", "shop").Touches({"shop", "café"}));
  StatementEffect effect = EffectOf("TRUNCATE 订单", "shop");
  EXPECT_TRUE(effect.Touches({"shop", "优惠券"}));  // In GBK, that too has six bytes.
  effect.known_utf8 = true;
  EXPECT_FALSE(effect.Touches({"shop", "优惠券"}));
}

TEST(Statement, WhatIsNotKnownToBeHarmlessMayWriteRows) {
  for (const char* sql : {"INSERT INTO a VALUES (1)", "WITH x AS (SELECT 1) UPDATE a SET b = 1",
                          "SELECT f()", "DO f()", "CREATE TABLE a SELECT f()", "FROBNICATE",
                          "ANALYZE UPDATE a SET b = 1", "/*!50000 DELETE FROM a */"}) {
    EXPECT_TRUE(EffectOf(sql, "shop").writes_rows) << sql;
  }
}

}  // namespace
}  // namespace keysieve::mysql
