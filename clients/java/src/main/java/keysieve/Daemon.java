package keysieve;

import java.io.UnsupportedEncodingException;
import java.net.URLEncoder;
import java.util.Collections;
import java.util.List;
import keysieve.Nodes.Call;

/**
 * The daemon's routes for checks and lookups.
 *
 * <p>Keys and answers are JSON. An answer is a row, {@link #MAYBE}, or one that {@link #isAbsent}.
 */
final class Daemon {
  static final String MAYBE = "true";

  final Nodes nodes;

  Daemon(Nodes nodes) {
    this.nodes = nodes;
  }

  static boolean isAbsent(String answer) {
    return answer.equals("false") || answer.equals("null");
  }

  List<String> check(Call call, String guard, List<String> keys, boolean fromUrl) {
    List<String> answers = ask(call, "/v1/check/", guard, fromUrl ? "?from_url=1" : "", keys);
    return answers != null ? answers : Collections.nCopies(keys.size(), MAYBE);
  }

  List<String> lookup(Call call, String guard, List<String> keys, boolean fresh) {
    List<String> answers = ask(call, "/v1/lookup/", guard, fresh ? "?fresh=1" : "", keys);
    return answers != null ? answers : check(call, guard, keys, false);
  }

  void warnUnreadable(String guard, Exception error) {
    nodes.warn("reader " + guard, "keysieve gave a row of the guard " + guard
        + " that the reader cannot read, so the application's query runs: " + error);
  }

  private List<String> ask(Call call, String route, String guard, String query, List<String> keys) {
    String body = "{\"keys\":[" + String.join(",", keys) + "]}";
    return nodes.ask(call, route + encode(guard), query, body, reply -> {
      List<String> data = Json.data(reply);
      return data.isEmpty() || !keys.isEmpty() && data.size() != keys.size() ? null : data;
    });
  }

  private static String encode(String guard) {
    try {
      return URLEncoder.encode(guard, "UTF-8");
    } catch (UnsupportedEncodingException impossible) {
      throw new AssertionError(impossible);
    }
  }
}
