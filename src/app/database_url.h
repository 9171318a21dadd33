#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "db/database.h"
#include "db/endpoint.h"

namespace keysieve {

// A relative SQLite path starts from `folder`. An error never quotes the URL: it may hold a
// password.
Result<Endpoint> ParseDatabaseUrl(std::string_view url, const std::filesystem::path& folder);

// Does not connect yet.
std::unique_ptr<Database> NewDatabase(const Endpoint& endpoint);

}  // namespace keysieve
