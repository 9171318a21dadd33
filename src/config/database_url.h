#pragma once

#include <filesystem>
#include <string_view>

#include "base/result.h"
#include "db/endpoint.h"

namespace keysieve {

// A relative SQLite path starts from `folder`. An error never quotes the URL: it may hold a
// password.
Result<Endpoint> ParseDatabaseUrl(std::string_view url, const std::filesystem::path& folder);

}  // namespace keysieve
