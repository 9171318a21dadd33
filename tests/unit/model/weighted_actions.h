#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

// How the model tests choose their next step.
namespace keysieve {

using WeightedActions = std::vector<std::pair<int, std::function<void()>>>;

// Each action's chance is its share of all the weights.
template <typename Random>
void RunOneOf(const WeightedActions& actions, Random& random) {
  int total = 0;
  for (const auto& action : actions) total += action.first;
  int pick = static_cast<int>(random() % std::max<size_t>(total, 1));
  std::ranges::find_if(actions, [&](const auto& a) { return (pick -= a.first) < 0; })->second();
}

}  // namespace keysieve
