#include "key/text_rule.h"

#include "base/text.h"

namespace keysieve {

bool TextRule::operator()(std::string_view text, std::string& id) const {
  const auto has = [text](std::string_view part) { return text.find(part) != std::string::npos; };
  if (inexact_with_trailing_space && text.ends_with(' ')) return false;
  if (inexact_with_noncharacters && (has("\xef\xbf\xbe") || has("\xef\xbf\xbf"))) return false;
  switch (order) {
    case Order::kBytes:
      id += text;
      return true;
    case Order::kUnpadded:
      id += text.substr(0, text.find_last_not_of(' ') + 1);
      return true;
    case Order::kAsciiCaseless: {
      const std::string_view compared = text.substr(0, text.find('\0'));
      id.append(Lower(compared)).append(text.size() - compared.size(), '\0');
      return true;
    }
    case Order::kWeights:
      return weights->Weigh(text, id);
    default:
      return false;
  }
}

void TextRule::Write(ByteWriter& out) const {
  out.Little(static_cast<uint8_t>(order), 1);
  out.Little(inexact_with_trailing_space ? 1 : 0, 1).Little(inexact_with_noncharacters ? 1 : 0, 1);
  if (order == Order::kWeights) weights->Write(out);
}

TextRule TextRule::Read(ByteReader& in) {
  TextRule rule{static_cast<Order>(in.Byte()), in.Byte() != 0, in.Byte() != 0};
  if (rule.order == Order::kWeights) {
    const auto table = std::make_shared<WeightTable>();
    table->Read(in);
    rule.weights = table;
  }
  return rule;
}

}  // namespace keysieve
