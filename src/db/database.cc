#include "db/database.h"

namespace keysieve {
namespace {

class SilentFeed final : public ChangeFeed {
 public:
  explicit SilentFeed(Database& database) : database_(database) {}

  Result<std::shared_ptr<Source>> Follow(const TableSpec& spec, ChangeSink& /*sink*/) override {
    return database_.Open(spec);
  }
  void Unfollow(ChangeSink& /*sink*/) override {}
  Status CatchUp(Duration /*timeout*/) override { return {}; }

 private:
  Database& database_;
};

}  // namespace

std::unique_ptr<ChangeFeed> NewSilentFeed(Database& database) {
  return std::make_unique<SilentFeed>(database);
}

}  // namespace keysieve
