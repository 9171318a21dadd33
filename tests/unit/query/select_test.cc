#include "query/select.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "query/implication.h"

namespace keysieve::query {
namespace {

using enum Product;

Result<Select> Parsed(std::string_view sql, Product product) {
  return ParseSelect(Tokenize(sql, {product, product == kMysql, product == kMysql}), product,
                     nullptr);
}

// Whether the statement surely binds the id of its table t.
bool BindsId(std::string_view sql, Product product) {
  const Result<Select> select = Parsed(sql, product);
  return select.ok() && std::ranges::any_of(select->tables, [&](const TableUse& table) {
           return table.name == "t" &&
                  std::ranges::any_of(select->where.terms, [&](const Term& term) {
                    return term.kind == Term::Kind::kIn && select->IsOf(term.column, table, "id");
                  });
         });
}

TEST(Select, UnderstandsWhatFrameworksSend) {
  for (const char* sql :
       {// Eloquent
        "select * from `t` where `t`.`id` = ? and `t`.`deleted_at` is null limit 1",
        "select count(*) as aggregate from `t` where `id` = ?",
        "select count(distinct `id`) as aggregate from `t` where `id` in (?, ?)",
        "select exists(select * from `t` where `id` = ?) as `exists`",
        "select * from `t` where `id` = ? and (`ends` is null or `ends` > now()) and exists "
        "(select * from `u` where `t`.`u` = `u`.`id`)",
        // MyBatis-Plus
        "SELECT  id,code,`desc`  FROM t \n \n WHERE id=?  AND deleted=0",
        "SELECT COUNT( * ) AS total FROM t WHERE deleted = 0 AND (id = ?) AND t.tenant_id = 1",
        // Hibernate
        "select t1_0.id,u1_0.id,t1_0.end from t t1_0 left join u u1_0 on u1_0.id=t1_0.u_id where "
        "t1_0.id=? and (t1_0.deleted = false)",
        "select t0_.id as id1_0_0_, case when u1_.id is not null then 1 when t0_.id is not null "
        "then 0 end as clazz_ from t t0_ left outer join u u1_ on t0_.id=u1_.id where t0_.id=?",
        "/* load Item */ select t1_0.a from shop.t t1_0 where (t1_0.shop,t1_0.id) in ((?,?)) limit "
        "?,?",
        // Django, Rails, GORM and WordPress
        "SELECT `t`.`id`, `t`.`code` FROM `t` WHERE `t`.`id` = 7 LIMIT 21",
        "SELECT (1) AS `a` FROM `t` INNER JOIN `u` ON (`t`.`u` = `u`.`id`) WHERE (`t`.`id` = %s "
        "AND NOT `u`.`gone`) LIMIT 1",
        "SELECT `t`.* FROM `t` WHERE `t`.`id` = 7 LIMIT 1 /*application='Shop'*/",
        "SELECT COUNT(*) FROM (SELECT 1 AS one FROM `t` WHERE `t`.`id` = 7 LIMIT 1) "
        "subquery_for_count",
        "SELECT * FROM `t` WHERE id = ? AND `t`.`deleted_at` IS NULL ORDER BY `t`.`id` LIMIT ?",
        "SELECT t.ID FROM t WHERE 1=1 AND t.ID IN (7) GROUP BY t.ID ORDER BY t.date DESC LIMIT 0, "
        "10;"}) {
    EXPECT_TRUE(BindsId(sql, kMysql)) << sql;
  }
  for (
      const char* sql :
      {R"(SELECT 1 AS one FROM "t" WHERE "t"."id" = $1 LIMIT $2)",
       R"(SELECT "t"."id" FROM "t" WHERE "t"."id" = '6f1c'::uuid ORDER BY "t"."id" ASC NULLS LAST)",
       "select t1_0.id from T t1_0 where t1_0.ID=? offset ? rows fetch first ? rows only"}) {
    EXPECT_TRUE(BindsId(sql, kPostgres)) << sql;
  }
}

TEST(Select, RefusesWhatCouldFindARowOrDoMore) {
  for (const char* sql : {"select * from t where id = 7 or a = 1",
                          "select * from t where id = 7 || a = 1",
                          "select * from t where not id = 7",
                          "select * from t where id = 7 = 0",
                          "select * from t where id = 7 + 1",
                          "select * from t where a between 1 and id = 7",
                          "select * from t where id = 7 union select 1",
                          "select * from t right join u on 1 where t.id = 7",
                          "select * from t full join u on 1 where t.id = 7",
                          "select * from t join u using (id) where id = 7",
                          "select * from t left join u on t.id = 7",
                          "select * from t where id = 7 for update",
                          "select * from t where id = 7 lock in share mode",
                          "select a into @a from t where id = 7",
                          "select * from t for system_time all where id = 7",
                          "select * from t where id = 'a' collate utf8mb4_bin",
                          "select * from t where id = 7 /*! or 1 */",
                          "select * from t where id = 7 /*M! or 1 */",
                          "select /*+ set_var(sql_mode='') */ * from t where id = 7",
                          "select * from t where id = 7 /* /* */",
                          "select * from t where id = 7 --1",
                          "select * from t where id = 7 # a",
                          "select sql_calc_found_rows a from t where id = 7",
                          "select * from t where id = 7; select 1",
                          "with t as (select 7 id) select * from t where id = 7",
                          "select max(a) from t where id = 7",
                          "select count(*), a from t where id = 7",
                          "select count(*) from t where id = 7 limit ?",
                          "select exists(select count(*) from t where id = 7)",
                          "select (select count(t.a)) from t where id = 7",
                          "select * from t where id = 7 and sleep(1)",
                          "select * from t where id = 7 having 1",
                          "select * from t x, u t where t.id = 7",
                          "select * from a.t, b.t where t.id = 7",
                          "select * from t where id <=> 7",
                          "select * from t where id = 7e0",
                          "select * from t where id = _latin1'7'",
                          "delete from t where id = 7",
                          ""}) {
    EXPECT_FALSE(BindsId(sql, kMysql)) << sql;
  }
  EXPECT_FALSE(BindsId(R"(select * from t where "ID" = 7)", kPostgres));
  EXPECT_FALSE(BindsId("select * from t where id = 7.5::real", kPostgres));
  EXPECT_FALSE(BindsId("select * from t where id = $1 and a = ?", kPostgres));
}

bool Implied(const std::string& where, std::string_view condition, Product product = kMysql) {
  const Result<Select> select = Parsed("select * from t, u where " + where, product);
  return select.ok() && Implies(*select, select->tables[0], ParseCondition(condition, product));
}

TEST(Implication, HoldsOnlyWhereItIsPlain) {
  EXPECT_TRUE(
      Implied("t.gone is null and s = 'a' and x = 1", "(`gone` IS NULL AND `s` IN ('a', 'b'))"));
  EXPECT_TRUE(Implied("(s = 'a' or s = 'b')", "s IN ('a', 'b')"));
  EXPECT_TRUE(Implied("gone = false", "gone = b'0' OR gone IS NULL"));
  EXPECT_TRUE(Implied("s = 2", "s <> 1 AND s IS NOT NULL"));
  EXPECT_TRUE(Implied("not gone and live", "gone = FALSE AND live = TRUE", kPostgres));
  EXPECT_TRUE(Implied("s >= 2", "s >= 2"));

  EXPECT_FALSE(Implied("u.gone is null", "gone IS NULL"));
  EXPECT_FALSE(Implied("s in ('a', 'c')", "s IN ('a', 'b')"));
  EXPECT_FALSE(Implied("s = 'a' or x = 1", "s = 'a'"));
  EXPECT_FALSE(Implied("s = 'A'", "s <> 'a'"));
  EXPECT_FALSE(Implied("s = '1'", "s = 1"));
  EXPECT_FALSE(Implied("live", "live = 1"));
  EXPECT_FALSE(Implied("s = ?", "s = 1"));
  EXPECT_FALSE(Implied("s like 'a%'", "s LIKE 'b%'"));
  EXPECT_FALSE(Implied("at > '2026-01-01 00:00'", "at > '2026-01-01 00:00'"));
}

}  // namespace
}  // namespace keysieve::query
