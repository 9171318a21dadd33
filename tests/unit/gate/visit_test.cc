#include "gate/visit.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "gate/url.h"
#include "world.h"

namespace keysieve {
namespace {

using namespace std::chrono_literals;

// A guard with the row 7, or "red" if its keys are text, whose one client has begun to flood.
struct Site {
  explicit Site(std::vector<std::string> patterns,
                const KeyCodec& codec = KeyCodec(KeyType::kInteger),
                GuardOptions options = {.filter = FilterKind::kAuto})
      : world(WithRoutes(std::move(options), std::move(patterns)), {.patient_gathering = 15ms},
              codec) {
    world.db.Put(codec.is_integer() ? "7" : "red", "{}");
    world.rebuilder.Step();
    world.fence.Send();
    routes.Add(gated);
  }

  static GuardOptions WithRoutes(GuardOptions options, std::vector<std::string> patterns) {
    options.table.key = {"id"};
    options.routes = std::move(patterns);
    return options;
  }

  void Flood() {
    for (int i = 0; i < 200; ++i) gated.allowance->Allows("flooder", "", world.clock.Now());
  }

  std::shared_ptr<Visit> Start(std::string_view target, std::string_view client = "flooder") {
    auto visit = std::make_shared<Visit>(world.guard, world.executor);
    visit->Start(routes, {.target = target, .client = client});
    return visit;
  }

  void Read() {
    while (auto read = world.StartRead()) CompleteBatch(std::move(*read), world.budget);
    world.RunTasks();
  }

  std::string_view Ask(std::string_view target, std::string_view client = "flooder") {
    const auto visit = Start(target, client);
    for (int round = 0; round < 100 && !visit->passage(); ++round) {
      world.fence.Send();
      Read();
      if (round > 2) world.clock.Advance(5ms);
    }
    return kPassageNames[static_cast<size_t>(visit->passage().value())];
  }

  World world;
  GatedGuard gated{world.guard};
  Routes routes;
};

// $ stands for the key.
constexpr std::array kSpellings = {"/c/$;",
                                   "/c/$;jsessionid=x",
                                   "/c;x/$",
                                   "//c/$",
                                   "/c//$",
                                   "/c/./$",
                                   "/c/x/../$",
                                   "/x/..;/c/$",
                                   "/c/$/.",
                                   "/x/%2e%2e/c/$",
                                   "/c%2F$",
                                   "/c%5C$",
                                   "/%2563/$",
                                   "/C/$",
                                   "/c/$%00",
                                   "/c/$%00x",
                                   "/c/$#x",
                                   "/c/$%2F",
                                   "/c/+$",
                                   "/c/$+",
                                   "/index.php/c/$",
                                   "/x/index.php/c/$",
                                   "/index.phpc/$",
                                   "//INDEX.PHP/./C;a/$;b//",
                                   "/q?id[]=$",
                                   "/q?id%5Ba%5D=$",
                                   "/q?ID=$",
                                   "/q?+id=$",
                                   "/q?id=$&id=$&Id=$",
                                   "/q?id=&id=$",
                                   "/q?x=1;id=$",
                                   "/q?id=$&x=;",
                                   "/q?id=$&%zz",
                                   "/q?id=%C2%A0$",
                                   "/q?id=$%0A",
                                   "/q?id=$%2500",
                                   "/q.json?id=$",
                                   "/q.a.1?id=$",
                                   "/Q;x/?id=$",
                                   "/index.php?p=$",
                                   "/?route=item&id=$",
                                   "/index.php/x?route=ITEM&id=$"};
constexpr std::array kOfIntegers = {
    "/c/$x",   "/c/$.json", "/c/$-sale", "/c/$.0",        "/c/$e0",    "/c/$0e-1", "/c/%0A$",
    "/c/$%zz", "/c/$%FF",   "/c/0%200$", "/c/%EF%BC%90$", "/p/$x-a-b", "/q?id=$,1"};

std::vector<std::string> SomeRoutes() {
  return {"/c/{key}",        "/q?id={key}", "/?p={key}",   "/index.php?route=item&id={key}",
          "/p/{key}-{slug}", "/d/{key}/*",  "!/c/popular", "!/q?preview={any}"};
}

std::string With(std::string spelling, const std::string& key) {
  for (size_t at = 0; (at = spelling.find('$')) != std::string::npos;) spelling.replace(at, 1, key);
  return spelling;
}

TEST(Spellings, OfAnAbsentKeyAreRefusedAndThoseOfARowPass) {
  for (const bool text : {false, true}) {
    Site site(SomeRoutes(), KeyCodec(text ? KeyType::kText : KeyType::kInteger));
    site.Flood();
    std::vector<std::string> spellings(kSpellings.begin(), kSpellings.end());
    if (!text) spellings.insert(spellings.end(), kOfIntegers.begin(), kOfIntegers.end());
    for (const std::string& spelling : spellings) {
      EXPECT_EQ(site.Ask(With(spelling, text ? "blue" : "999")), "refused") << spelling;
      EXPECT_EQ(site.Ask(With(spelling, text ? "red" : "7")), "passed") << spelling;
    }
  }
}

TEST(Spellings, ARealKeyDoesNotCoverForAnAbsentOne) {
  Site site(SomeRoutes());
  site.Flood();
  std::string many = "/q?id=7";
  for (int i = 0; i < 100; ++i) many += Cat("&id=7x", i);
  for (const std::string& url : std::vector<std::string>{
           "/q?id=7&id=999", "/q?id=999&id=7", "/q?id=7&id[]=999", "/q?id=7&ID=7&id=999&Id=7",
           "/d/7/../999/x", "/d/999/../7/x", "/d/7/index.php/d/999/x", "/c/7e8", "/c/7%20999.9",
           "/index.php/index.php/c/+0.999e%2B3%EF%BB%BF#/../7", "/c/7.001e+05", "/c/7%E2%80%83999",
           "/c/%0B7%1F999;a", "/c/7%20999", "/c/0x3E7", "/c/%233e7", "/c/popular/../999",
           many + "&id=999", "/c/" + std::string(5000, '0') + "999"}) {
    EXPECT_EQ(site.Ask(url), "refused") << url.substr(0, 50);
  }
  EXPECT_EQ(site.Ask("/q?id=998&id=999"), "denied");
}

TEST(Spellings, PagesPass) {
  Site site(SomeRoutes());
  site.Flood();
  for (const char* url : {"/c/top", "/c/new", "/c/new.json", "/c/x999", "/q?id=all"})
    EXPECT_EQ(site.Ask(url), "no-key") << url;
  for (const char* url :
       {"/c/popular", "//C/Popular;x", "/q?id=999&preview[]=1", "/q?id=7&id=999&preview=1&;"})
    EXPECT_EQ(site.Ask(url), "excepted") << url;
  for (const char* url : {"/other/999", "/c/999/edit", "/c/", "/q", "/css/a.css?p=999", "*", ""})
    EXPECT_EQ(site.Ask(url), "no-route") << url;
}

TEST(Spellings, ATextKeyKeepsItsFormatAndItsLongSlug) {
  Site site(SomeRoutes(), KeyCodec(KeyType::kText));
  site.Flood();
  std::string slug;
  for (int i = 0; i < 100; ++i) slug += "-x";
  for (const char* url : {"/c/red.json", "/c/-r!ed)", "/q?id=%3Cb%3Ered%2F"})
    EXPECT_EQ(site.Ask(url), "passed") << url;
  EXPECT_EQ(site.Ask("/p/red" + slug), "passed");
  EXPECT_EQ(site.Ask("/c/blue.json"), "denied");
  for (const std::string& url : std::vector<std::string>{
           "/p/blue" + slug, "/c/new.123", "/c/red.0", "/c/red.abc", "/c/red%FF1",
           "/d/red/../blue/x", "/c/blue%FF", "/c/" + std::string(5000, 'x')})
    EXPECT_EQ(site.Ask(url), "refused") << url.substr(0, 50);
}

TEST(Spellings, TheScriptIsNoSlug) {
  Site site({"/{key}", "/{key}/*", "/?name={key}"}, KeyCodec(KeyType::kText));
  site.Flood();
  EXPECT_EQ(site.Ask("/index.php"), "no-key");
  for (const char* url : {
           "/index.php?name=$",
           "/index.php/$",
           "/index.php/$/feed",
       }) {
    EXPECT_EQ(site.Ask(With(url, "red")), "passed") << url;
    EXPECT_EQ(site.Ask(With(url, "blue")), "refused") << url;
  }
}

TEST(Spellings, ARealPathDoesNotCoverForAnAbsentParameter) {
  Site site({"/{key}", "/{any}?p={key}", "/{any}?page={key}"});
  site.Flood();
  for (const char* url : {"/7?p=999", "/7;?p=999", "/7?page=7&p=999"})
    EXPECT_EQ(site.Ask(url), "refused") << url;
  EXPECT_EQ(site.Ask("/999?p=7"), "passed");
  EXPECT_EQ(site.Ask("/998?p=999"), "denied");
}

TEST(Visit, AUrlThatWasAllowedDoesNotOpenTheWayForOthers) {
  for (const char* url : {"/q?id=7&id=999&id=$", "/d/999;/../$/x"}) {
    Site site(SomeRoutes());
    int allowed = 0;
    for (int i = 1000; i < 1500; ++i)
      allowed += site.Ask(With(url, Cat(i)), Cat("client ", i)) == "allowed" ? 1 : 0;
    EXPECT_EQ(allowed, 100) << url;
  }
}

TEST(Visit, WithNoFloodItCostsTheDatabaseNothing) {
  Site site(SomeRoutes());
  const uint64_t fences = site.world.fence.sent();
  for (int i = 0; i < 2000; ++i) {
    site.world.clock.Advance(1ms);
    EXPECT_EQ(site.Start("/c/7")->passage(), Passage::kPassed);
    if (i % 200 != 0) continue;
    EXPECT_EQ(site.Start(Cat("/c/", 1000 + i))->passage(), Passage::kAllowed);
  }
  EXPECT_EQ(site.world.fence.sent(), fences);
  EXPECT_TRUE(site.world.guard->repeats()->Take(9).empty());
  EXPECT_TRUE(site.world.guard->tally().absent_sample.Take(9).empty());

  // A deleted key is a flood that no filter sees.
  site.world.db.Erase("7");
  site.world.fence.Send();
  for (int i = 0; i < 3; ++i) site.Start("/c/7");
  EXPECT_EQ(site.world.guard->repeats()->Take(9).size(), 1);
}

TEST(Visit, WithoutTheFeedAFloodIsReadInBatches) {
  Site site(SomeRoutes());
  site.Flood();
  site.world.db.feed_down = true;
  site.world.fence.Send();
  site.world.db.Put("1050", "{}");
  std::vector<std::shared_ptr<Visit>> visits;
  for (int i = 0; i < 120; ++i) {
    if (i < 100) visits.push_back(site.Start(Cat("/c/", 1000 + i)));
    site.world.clock.Advance(1ms);
    site.Read();
  }
  for (int i = 0; i < 100; ++i)
    EXPECT_EQ(visits[i]->passage(), i == 50 ? Passage::kPassed : Passage::kDenied);
  EXPECT_LE(site.world.db.reads.size(), 8);

  site.world.db.reads_fail = true;
  EXPECT_EQ(site.Ask("/c/999"), "unsure");
}

TEST(Visit, ALateFenceGivesWayToARead) {
  Site site(SomeRoutes());
  site.Flood();
  const auto absent = site.Start("/c/998");
  site.world.db.Put("999", "{}");
  const auto fresh = site.Start("/c/999");
  absent->HurryIfLate(50ms);
  fresh->HurryIfLate(50ms);
  site.Read();
  EXPECT_EQ(absent->passage(), Passage::kDenied);
  EXPECT_EQ(fresh->passage(), Passage::kPassed);
  site.world.fence.Send();
  site.world.RunTasks();
  EXPECT_EQ(site.world.guard->tally().answers(Step::kFilter, Outcome::kAbsent).Sum(), 0);
}

TEST(Visit, NoneWaitsForAFenceThatIsKnownToBeLate) {
  Site site(SomeRoutes());
  site.Flood();
  const auto first = site.Start("/c/997");
  site.world.clock.Advance(50ms);
  first->HurryIfLate(50ms);
  const auto second = site.Start("/c/998");
  site.Read();
  EXPECT_EQ(second->passage(), Passage::kDenied);

  site.world.fence.Send();
  const auto third = site.Start("/c/999");
  site.Read();
  EXPECT_EQ(third->passage(), std::nullopt);
  site.world.clock.Advance(1ms);
  site.world.fence.Send();
  site.world.RunTasks();
  EXPECT_EQ(third->passage(), Passage::kDenied);
}

TEST(Visit, WithoutTheFeedOrAnIndexItPasses) {
  Site site(SomeRoutes(), KeyCodec(KeyType::kInteger), {.table = {.indexed = false}});
  site.Flood();
  site.world.db.feed_down = true;
  EXPECT_EQ(site.Ask("/c/999"), "unsure");
  EXPECT_TRUE(site.world.db.reads.empty());
}

TEST(Visit, AKeyThatNoFilterCanJudgeIsRead) {
  const auto ascii_only = [](std::string_view text, std::string& id) {
    id += text;
    return std::ranges::none_of(text, [](char c) { return (c & 0x80) != 0; });
  };
  Site site(SomeRoutes(), KeyCodec(KeyType::kText, ascii_only));
  site.world.db.identity = [](const std::string& text) {
    return "=" + text.substr(0, text.find("\u200b"));
  };
  EXPECT_EQ(site.Ask("/c/blue%E2%80%8B1"), "allowed");
  site.Flood();
  EXPECT_EQ(site.Ask("/c/blue%E2%80%8B1"), "denied");
  EXPECT_EQ(site.Ask("/c/red%E2%80%8B1"), "passed");
}

TEST(Visit, AFlooderGainsNothingByManyKeysInOneUrl) {
  Site site({"/m/{a}-{key}-{b}"}, KeyCodec(KeyType::kInteger), {.false_positive_rate = 0.3});
  for (int id = 2000; id < 2900; ++id) site.world.db.Put(Cat(id), "{}");
  site.world.fence.Send();
  const std::string url = Cat("/m/x-999-", site.world.FalsePositive(), "-y");
  site.Flood();
  EXPECT_EQ(site.Ask(url, "visitor"), "passed");
  EXPECT_EQ(site.Ask(url), "denied");
  EXPECT_EQ(site.Ask("/m/x-999-7-y"), "passed");
}

TEST(RouteIndex, FindsFewOfManyRoutesOfEachShape) {
  const std::vector<std::string> columns = {"id"};
  for (const char* shape : {"/r$/{key}", "/{key}/r$/*", "/r$-{key}", "/p/{key}.e$", "/r$/{key*}",
                            "/?route=r$&id={key}", "/?id={key}&route=r$", "/?p$={key}"}) {
    RouteIndex index;
    for (int i = 0; i < 2000; ++i)
      index.Add(RoutePattern::Parse(With(shape, Cat(i)), columns)->IgnoringCase().outline(), i);
    std::string url = With(shape, "1234");
    url.replace(url.find('{'), url.find('}') - url.find('{') + 1, "7");
    LooseQuery query(url, index.parameter_names());
    EXPECT_EQ(index.Find(UnambiguousSegments(url), query), std::vector<size_t>{1234}) << shape;
  }
}

}  // namespace
}  // namespace keysieve
