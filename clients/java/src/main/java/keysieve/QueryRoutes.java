package keysieve;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import keysieve.jdbc.Judge;

/** The daemon's routes for the query guard. */
final class QueryRoutes implements Judge {
  private static final Pattern PAUSE = Pattern.compile("[,{]\"pause\":(\\d+(\\.\\d+)?(E-?\\d+)?)");

  private final Nodes nodes;
  private final Duration timeout;
  private final Consumer<ConfigurationException> onMisconfigured;

  QueryRoutes(Nodes nodes, Duration timeout, Consumer<ConfigurationException> onMisconfigured) {
    this.nodes = nodes;
    this.timeout = timeout;
    this.onMisconfigured = onMisconfigured;
  }

  @Override
  public String sessionSql(String kind) {
    return nodes.ask(call(), "/v1/query/session/" + kind, "", null, body -> Json.text(body, "sql"));
  }

  @Override
  public Verdict ask(String session, String sql, List<Object> parameters) {
    StringBuilder json = new StringBuilder(session.length() + sql.length() + 128);
    Json.quote(session, json.append("{\"session\":"));
    Json.quote(sql, json.append(",\"sql\":"));
    json.append(",\"params\":[");
    for (int i = 0; i < parameters.size(); i++) {
      append(parameters.get(i), i == 0 ? json : json.append(','));
    }
    Verdict verdict =
        nodes.ask(call(), "/v1/query", "", json.append("]}").toString(), QueryRoutes::read);
    return verdict != null ? verdict : Verdict.MAYBE;
  }

  private Nodes.Call call() {
    return new Nodes.Call("the query guard", timeout, onMisconfigured);
  }

  private static void append(Object value, StringBuilder json) {
    if (value == null || value instanceof Long || value instanceof Boolean) {
      json.append(value);
    } else if (value instanceof String && Json.isWellFormed((String) value)) {
      Json.quote((String) value, json);
    } else if (value instanceof byte[]) {
      json.append("{\"hex\":\"");
      for (byte b : (byte[]) value) {
        json.append(Character.forDigit(b >> 4 & 15, 16)).append(Character.forDigit(b & 15, 16));
      }
      json.append("\"}");
    } else {
      json.append("{}");
    }
  }

  private static Verdict read(String body) {
    if (body.equals("{\"absent\":true}")) {
      return Verdict.ABSENT;
    } else if (!body.startsWith("{\"absent\":false")) {
      return null;
    }
    Matcher pause = PAUSE.matcher(body);
    if (!pause.find()) {
      return Verdict.MAYBE;
    }
    long millis = (long) (Math.min(Double.parseDouble(pause.group(1)), 3600) * 1000);
    return Verdict.pause(MILLISECONDS.toNanos(millis), Json.text(body, "reason"));
  }
}
