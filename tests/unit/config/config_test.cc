#include "config/config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "base/text.h"
#include "db/table_pattern.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// Five lines, which end inside the guard.
const std::string kMinimal =
    "[database]\nurl = \"sqlite:shop.db\"\n[guards.coupon]\ntable = \"coupons\"\nkey = \"id\"\n";

std::string ErrorOf(const std::string& text) {
  const auto config = ParseConfig(text, "k.toml");
  return config.ok() ? "no error" : config.error().message;
}

const std::string kTwoDatabases =
    "databases.east.url = 'sqlite:e.db'\ndatabases.west.url = 'sqlite:w.db'\n";

TEST(Config, AGuardIsShardedUnlessItHasOneTableInOneDatabase) {
  const auto guard = [](const std::string& settings) {
    return ParseConfig(kTwoDatabases + "guards.g = {key = 'id', " + settings + "}", "k.toml")
        ->guards[0];
  };
  EXPECT_EQ(guard("databases = ['west'], tables = ['t']"),
            guard("databases = ['west'], table = 't'"));
  EXPECT_FALSE(guard("databases = ['west'], table = 't'").sharded());
  EXPECT_TRUE(guard("databases = ['west'], tables = ['t_*']").sharded());
  EXPECT_EQ(guard("databases = ['east', 'west'], table = 't'").tables,
            std::vector<std::string>{"t"});
}

TEST(Config, NamesWhatIsWrongWithDatabasesAndTables) {
  for (const auto& [settings, error] : std::vector<std::pair<std::string, std::string>>{
           {"guards.g = {key = 'id', table = 't'}",
            "guards.g.databases: expected a list of one or more of these, each once: east, west"},
           {"guards.g = {key = 'id', table = 't', databases = ['north']}", "east, west"},
           {"guards.g = {key = 'id', table = 't', databases = ['east', 'east']}", "each once"},
           {"guards.g = {key = 'id', table = 't', tables = ['u'], databases = ['east']}",
            "in place of table"},
           {"guards.g = {key = 'id', tables = [], databases = ['east']}",
            "tables: expected a list such as"},
           {"databases.east.feed = 'none'\nguards.g = {key = 'id', tables = ['t*'], databases = "
            "['east']}",
            "needs the change log"},
           {"database.url = 'sqlite:a.db'\ndatabases.default.url = 'sqlite:b.db'",
            "that is the name of [database]"},
           {"databases.'a b'.url = 'sqlite:b.db'", "a database's name is up to 64"}}) {
    EXPECT_THAT(ErrorOf(kTwoDatabases + settings), HasSubstr(error));
  }
}

TEST(TablePattern, AStarMatchesAnyTextButNoWorkingTable) {
  const auto matches = [](const char* pattern, const char* schema, const char* table) {
    return MatchesAny(std::array{TablePattern::Parse(pattern)},
                      {schema, table, schema == std::string("shop")});
  };
  for (const char* pattern : {"*", "orders_*", "*_07", "o*s_*7", "orders_07*", "sh*.orders_07",
                              "orders_?7", "*_??", "o*s?*"})
    EXPECT_TRUE(matches(pattern, "shop", "orders_07")) << pattern;
  for (const char* pattern :
       {"orders", "orders_", "*_0", "orders_07*7", "orders_?", "orders_???", "*7?", "other.*"})
    EXPECT_FALSE(matches(pattern, "shop", "orders_07")) << pattern;
  EXPECT_FALSE(matches("*", "other", "orders_07"));
  for (const char* table :
       {"_orders_gho", "_orders_ghc", "_orders_20261229_del", "__orders_new", "_orders_old"}) {
    EXPECT_FALSE(matches("*orders*", "shop", table)) << table;
    EXPECT_TRUE(matches(table, "shop", table));
  }
}

TEST(Config, ReadsValuesWithTheirUnits) {
  const auto config = ParseConfig(
      kMinimal +
          "ttl = \"1.5m\"\nrebuild_at = \"4:30\"\nfilter = \"none\"\n[cache]\nmemory = \"2 GB\"",
      "/etc/k.toml");
  ASSERT_TRUE(config.ok()) << config.error().message;
  EXPECT_EQ(config->databases.at("default").endpoint.name, "/etc/shop.db");
  EXPECT_EQ(config->cache.row_bytes, uint64_t{2} << 30);
  EXPECT_EQ(config->guards.at(0).ttl, 90s);
  EXPECT_EQ(config->guards.at(0).rebuild_at, 270min);
  EXPECT_FALSE(config->guards.at(0).filter);
}

TEST(Config, ReadsTheEnvironment) {
  setenv("KEYSIEVE_TEST_TOKEN", "a\"${b}", 1);
  const auto config =
      ParseConfig(kMinimal + "[listen]\ntoken = \"<${KEYSIEVE_TEST_TOKEN}>$${c}\"", "k.toml");
  EXPECT_EQ(config->listen.tokens.user, "<a\"${b}>${c}");
}

TEST(Config, AcceptsAByteOrderMarkAndWindowsLineEnds) {
  std::string text = "\xef\xbb\xbf";
  for (const char c : kMinimal) text += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_EQ(ErrorOf(text), "no error");
}

TEST(Config, RefusesNamesThatTheKeyPrefixMakesAmbiguous) {
  EXPECT_THAT(ErrorOf(kMinimal + "[guards.shop_coupon]\ntable = \"t\"\nkey = \"id\"\n" +
                      "[listen]\nkey_prefix = \"shop_\""),
              HasSubstr("shop_coupon could also mean the guard coupon"));
}

TEST(Config, NamesMistakesInRedisAndMirrors) {
  const std::string redis = "[redis]\nnodes = [\"127.0.0.1:1\"]\n";
  const std::string mirror = "[[guards.coupon.mirrors]]\nlayout = \"redisson\"\nkey = \"m\"\n";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {mirror + redis, "no error"},
           {mirror, "k.toml:7: guards.coupon.mirrors.layout: needs a [redis] section"},
           {Cat(mirror, mirror, redis), "another mirror has that name"},
           {Cat(mirror, "capacity = 1000000000\n", redis), "4,294,967,294 bits"},
           {"[guards.coupon.mirrors]\n" + redis, "double brackets"},
           {redis + "mode = \"sentinel\"", "redis.master: missing"},
           {"[redis]\nnodes = [\"redis://:secret@h:1\"]", "not a URL"},
           {"state_dir = \"state\"", "it belongs at the top"}}) {
    EXPECT_THAT(ErrorOf(kMinimal + text), HasSubstr(cause));
  }
}

TEST(Config, RefusesRoutesThatItCannotRead) {
  for (const char* route :
       {"/p", "/p/{key}/{key}", "/p/{key}?id={key}", "/p/{a}{key}", "/p/{key", "/p/*/{key}",
        "/p/{key}*", "/p?{key}", "/p?id[]={key}", "/p?id={key}&", "/p?a=&id={key}", "//{key}"}) {
    EXPECT_THAT(ErrorOf(Cat(kMinimal, "routes = ['", route, "']")), HasSubstr("with one {key}"))
        << route;
  }
}

TEST(Config, NamesTheLineAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"nul_ttl = \"1s\"",
       "k.toml:6: unknown key guards.coupon.nul_ttl; did you mean \"null_ttl\""},
      {"timeout = \"1s\"",
       "k.toml:6: unknown key guards.coupon.timeout; it belongs under [database]"},
      {"[lisen]", "k.toml:6: unknown key lisen; did you mean \"listen\""},
      {"ttl = 60", "k.toml:6: guards.coupon.ttl: expected text in quotes, with a unit"},
      {"ttl = \"60\"", "k.toml:6: guards.coupon.ttl: expected a time with its unit"},
      {"ttl = \"-1s\"", "expected a time with its unit"},
      {"filter = \"fast\"", R"(expected "auto" or "exact" or "blocked" or "classic" or "none")"},
      {"false_positive_rate = 1", "between 0 and 1"},
      {"rebuild_at = \"25:00\"", "expected a time of day"},
      {"columns = \"*\"", "expected a list"},
      {"ttl = “1s”", "k.toml:6: not valid TOML"},
      {"[listen]\nthreads = -1", "k.toml:7: listen.threads: expected a whole number from 0"},
      {"[listen]\nhttp = \"8080\"", "expected HOST:PORT"},
      {"[listen]\nhttp = \"0.0.0.0:80\"", "listen.allow_anonymous"},
      {"[listen]\ntoken = \"\"", "must not be empty"},
      {"[listen]\ntoken = \"${KEYSIEVE_UNSET}\"", "variable KEYSIEVE_UNSET is not set"},
      {"[guards.b]\ntable = \"t\"", "k.toml:6: guards.b.key: missing"},
      {"[guards.\"a/b\"]", "a guard's name is"},
  };
  for (const auto& [line, message] : cases)
    EXPECT_THAT(ErrorOf(kMinimal + line), HasSubstr(message));
  EXPECT_THAT(ErrorOf(""), HasSubstr("database.url: missing"));
}

Result<Config> WithUrl(const std::string& url) {
  return ParseConfig("database.url = '" + url + "'\nguards.g = {table = 't', key = 'id'}",
                     "k.toml");
}

TEST(Config, ReadsAServersUrl) {
  const Endpoint endpoint =
      WithUrl("mariadb://a%40b:p+%2F:x@[::1]/my%20shop")->databases.at("default").endpoint;
  EXPECT_EQ(std::tuple(endpoint.user, *endpoint.password.Read(), endpoint.host, endpoint.port,
                       endpoint.name),
            std::tuple("a@b", "p+/:x", "::1", 3306, "my shop"));
}

TEST(Config, RefusesAUrlThatItCouldMisread) {
  for (const char* url :
       {"mysql://u:secret@x@h/db", "mysql://u:1/secret@h/db", "mysql://u:1#secret@h/db",
        "mysql://u:1?secret@h/db", "mysql://u:secret %@h/db", "mysql://u:secret@h:99999/db",
        "mysql://u:secret@h/db?ssl=1", "mysql:secret", "jdbc:mysql://u:secret@h/db",
        "u:secret@h/db", "mysql://h/db", "sqlite:"}) {
    const auto config = WithUrl(url);
    ASSERT_FALSE(config.ok()) << url;
    EXPECT_THAT(config.error().message, testing::Not(HasSubstr("secret")));
  }
}

TEST(Config, NeverRepeatsASecret) {
  for (const char* value : {"trusecret", "\"secret", "\"secret \"", "[\"secret\"]", "1secret"}) {
    const std::string error = ErrorOf(kMinimal + "[listen]\ntoken = " + value);
    EXPECT_THAT(error, HasSubstr("k.toml:7"));
    EXPECT_THAT(error, testing::Not(HasSubstr("sec")));
  }
}

}  // namespace
}  // namespace keysieve
