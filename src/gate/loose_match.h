#pragma once

#include <map>

#include "gate/meaning.h"
#include "gate/url_keys.h"

namespace keysieve {

// What the routes have found in those readings of an unclear URL that go together.
class LooseMatches {
 public:
  // `pattern` must outlive this.
  void Add(const RoutePattern& pattern, GatedGuard& gated, const std::vector<Readings>& readings);
  void AddMeaningsTo(std::vector<Meaning>& meanings) &&;

  // Some reading is an exception, or may be a page of the site.
  bool is_page() const { return is_page_; }

 private:
  struct Match {
    // Returns false if it may be a page.
    bool Add(std::span<const KeyCodec> codecs, const std::vector<Readings>& readings);

    GatedGuard* gated;
    // For each part of the key.
    std::vector<Choice> parts;
    std::vector<std::string> numbers;
    std::vector<bool> holds_key;
  };

  std::map<const RoutePattern*, Match> matches_;
  bool is_page_ = false;
};

}  // namespace keysieve
