#include "gate/route_index.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "gate/url.h"

namespace keysieve {

using Ends = RoutePattern::Outline::Ends;

struct RouteIndex::Node {
  using Children = std::unordered_map<std::string, std::unique_ptr<Node>>;

  static Node& Made(std::unique_ptr<Node>& node) {
    if (!node) node = std::make_unique<Node>();
    return *node;
  }

  Node& After(const Ends& text) {
    if (!text.last) return Made(by_text[text.first]);
    return Made(by_ends[{text.first.size(), text.last->size()}][text.first + *text.last]);
  }

  template <typename Visit>
  void ForEachAfter(std::string_view written, const Visit& visit) const {
    const auto visit_in = [&visit](const Children& children, const std::string& name) {
      if (const auto found = children.find(name); found != children.end()) visit(*found->second);
    };
    const std::string text = Lower(written);
    visit_in(by_text, text);
    for (const auto& [lengths, children] : by_ends) {
      const auto [first, last] = lengths;
      if (first + last > text.size()) continue;
      visit_in(children, text.substr(0, first) + text.substr(text.size() - last));
    }
  }

  // By the next segment, or a parameter's value.
  Children by_text;
  std::map<std::pair<size_t, size_t>, Children> by_ends;  // By their lengths first.
  std::unique_ptr<Node> after_any_path;
  std::unique_ptr<Node> after_path;
  Children by_parameter;
  std::vector<size_t> routes;
};

class RouteIndex::Search {
 public:
  explicit Search(LooseQuery& query) : query_(query) {}

  void InPath(const Node& node, std::span<const std::string> segments) {
    if (segments.empty()) {
      if (node.after_path) InQuery(*node.after_path);
      return;
    }
    if (node.after_any_path) InQuery(*node.after_any_path);
    node.ForEachAfter(segments[0], [&](const Node& next) { InPath(next, segments.subspan(1)); });
  }

  std::vector<size_t> found;

 private:
  void InQuery(const Node& node) {
    found.insert(found.end(), node.routes.begin(), node.routes.end());
    if (node.by_parameter.empty()) return;
    std::set<const Node*> next;
    for (const auto& [name, values] : query_.parameters()) {
      const auto named = node.by_parameter.find(name);
      if (named == node.by_parameter.end()) continue;
      for (const auto& forms : values) {
        for (const std::string& form : forms)
          named->second->ForEachAfter(form, [&](const Node& each) { next.insert(&each); });
      }
    }
    for (const Node* each : next) InQuery(*each);
  }

  LooseQuery& query_;
};

RouteIndex::RouteIndex() : root_(std::make_unique<Node>()) {}
RouteIndex::~RouteIndex() = default;

void RouteIndex::Add(const RoutePattern::Outline& outline, size_t route) {
  Node* node = root_.get();
  for (const Ends& segment : outline.segments) node = &node->After(segment);
  node = &Node::Made(outline.goes_on ? node->after_any_path : node->after_path);
  for (const auto& [name, value] : outline.parameters)
    node = &Node::Made(node->by_parameter[*parameter_names_.insert(FoldedName(name)).first])
                .After(value);
  node->routes.push_back(route);
}

std::vector<size_t> RouteIndex::Find(std::span<const std::string> segments,
                                     LooseQuery& query) const {
  Search search(query);
  search.InPath(*root_, segments);
  std::ranges::sort(search.found);
  return std::move(search.found);
}

}  // namespace keysieve
