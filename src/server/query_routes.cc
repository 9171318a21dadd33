#include "server/http_call.h"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.h"
#include "query/question.h"

namespace keysieve {
namespace {

namespace json = boost::json;
using query::Question;
using query::Value;

constexpr size_t kMostBodyBytes = 256 << 10;
constexpr std::string_view kMaybe = R"({"absent":false})";

Value ValueOf(const json::value& given) {
  if (given.is_null()) return {Value::Kind::kNull};
  if (const auto* text = given.if_string()) return {Value::Kind::kText, std::string(*text)};
  if (const auto* truth = given.if_bool()) return {Value::Kind::kNumber, *truth ? "1" : "0"};
  if (const auto* integer = given.if_int64()) return {Value::Kind::kNumber, Cat(*integer)};
  if (given.is_number()) return {Value::Kind::kNumber, json::serialize(given)};
  const json::value* hex = given.is_object() ? given.get_object().if_contains("hex") : nullptr;
  auto bytes = hex != nullptr && hex->is_string() ? FromHex(hex->get_string()) : std::nullopt;
  return bytes ? Value{Value::Kind::kBytes, std::move(*bytes)} : Value();
}

// Null unless the body is a JSON object.
std::optional<json::object> ObjectIn(const HttpCall& call) {
  json::error_code error;
  json::value body = json::parse(call.request.body, error);
  return body.is_object() ? std::optional(std::move(body.get_object())) : std::nullopt;
}

std::optional<std::string> TextIn(const std::optional<json::object>& body, std::string_view name) {
  const json::value* member = body ? body->if_contains(name) : nullptr;
  if (member == nullptr || !member->is_string()) return std::nullopt;
  return std::string(member->get_string());
}

Result<query::Statement> StatementIn(const HttpCall& call) {
  const auto body = ObjectIn(call);
  auto session = TextIn(body, "session");
  auto sql = TextIn(body, "sql");
  const json::value* parameters = body ? body->if_contains("params") : nullptr;
  if (!session || !sql ||
      (parameters != nullptr && !parameters->is_array() && !parameters->is_null()))
    return Error{
        R"(expected JSON in UTF-8 such as {"session": "...", "sql": "...", "params": [7]})"};
  query::Statement statement{std::move(*session), std::move(*sql)};
  if (parameters != nullptr && parameters->is_array())
    std::ranges::transform(parameters->get_array(), std::back_inserter(statement.parameters),
                           ValueOf);
  return statement;
}

std::string BodyOf(const query::Refusal& refusal) {
  if (refusal.reason.empty()) return std::string(kMaybe);
  json::object body{{"absent", false}, {"reason", refusal.reason}};
  if (refusal.pause > Duration()) body["pause"] = refusal.pause / std::chrono::seconds(1);
  return json::serialize(body);
}

void WriteAnswer(std::string& out, const HttpFraming& framing, const Question& question) {
  if (question.answer() == Question::Answer::kAbsent)
    return WriteHttpReply(out, framing, {}, {R"({"absent":true})"});
  const bool shadowed = question.answer() == Question::Answer::kShadowed;
  WriteHttpReply(out, framing, {200, shadowed ? kWouldDeny : ""}, {BodyOf(question.refusal())});
}

}  // namespace

void ShowSessionSql(const HttpCall& call) {
  const std::string_view target = call.request.target;
  const std::string_view kind =
      Trim(target.substr(0, target.find('?')).substr(kSessionPath.size()), "/");
  const auto sql = query::SessionSql(kind);
  if (!sql) return call.Fail(400, "the path must end in /mysql, /postgres or /sqlite");
  call.Reply({}, json::serialize(json::object{{"sql", *sql}}));
}

void AnswerQuery(const HttpCall& call) {
  if (call.request.body.size() > kMostBodyBytes)
    return call.Reply(
        {}, BodyOf({Cat("the request is over the limit of ", FormatLimit(kMostBodyBytes))}));
  const Result<query::Statement> statement = StatementIn(call);
  if (!statement.ok()) return call.Fail(400, statement.error().message);
  const auto question =
      std::make_shared<Question>(call.catalog, call.peer.executor(), call.peer.buffer_share);
  if (question->Start(call.catalog->tables, *statement, call.service.uncovered))
    return WriteAnswer(call.peer.Reply(), call.framing, *question);
  question->OnDone([fulfil = call.peer.Defer(1), framing = call.framing, &done = *question] {
    fulfil([framing, question = done.shared_from_this()](std::string& out) {
      WriteAnswer(out, framing, *question);
    });
  });
}

void CompareTables(const HttpCall& call) {
  const auto body = call.request.body.size() > kMostBodyBytes ? std::nullopt : ObjectIn(call);
  const auto value = TextIn(body, "session");
  const auto name = TextIn(body, "guard");
  if (!value || !name)
    return call.Fail(
        400, R"(expected JSON such as {"session": "...", "guard": "coupons", "table": "coupons"})");
  const auto served = call.catalog->guards.find(*name);
  if (served == call.catalog->guards.end())
    return call.Fail(
        400, Cat("unknown guard \"", name->substr(0, 100), "\"; /v1/status lists the guards"));

  query::TableUse use{.name = TextIn(body, "table").value_or("")};
  if (const size_t dot = use.name.find('.'); dot != std::string::npos)
    use = {use.name.substr(0, dot), use.name.substr(dot + 1)};
  const Result<query::Session> session = query::Session::Parse(*value);
  Status same = session.status();
  if (same.ok() && !session->unfit.empty()) same = Error{session->unfit};
  if (same.ok())
    same = FindTable(*session, use, *served->second->guard->trust().view()->source).status();
  json::object reply{{"same", same.ok()}};
  if (!same.ok()) reply["reason"] = same.error().message;
  if (const std::string& own = served->second->guard->options().table.table; !own.empty())
    reply["table"] = own.substr(own.find('.') + 1);
  if (session.ok() && session->read_only) reply["replica"] = true;
  call.Reply({}, json::serialize(reply));
}

}  // namespace keysieve
