#pragma once

#include <string>
#include <string_view>

// Who a request is from, by what its gateway says: an address, with or without a port, or any name.
namespace keysieve {

// Equal for one client. One IPv6 client has a whole /64.
std::string ClientKey(std::string_view client);

// For people: short, and printable ASCII.
std::string ClientName(std::string_view client);

}  // namespace keysieve
