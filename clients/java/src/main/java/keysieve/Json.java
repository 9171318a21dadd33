package keysieve;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.StringJoiner;
import java.util.UUID;

/** The little JSON that the daemon's batch routes need. The JDK has none. */
final class Json {
  private static final int MOST_KEY_BYTES = 4096;
  private static final String DATA = "{\"data\":[";
  private static final String ERROR = "{\"error\":\"";

  private Json() {}

  /** A key as a request has it. Null if it is malformed for any guard. */
  static String key(Object key) {
    List<?> parts = key instanceof List ? (List<?>) key : Collections.singletonList(key);
    StringJoiner json = parts.size() > 1 ? new StringJoiner(",", "[", "]") : new StringJoiner(",");
    int bytes = parts.size() - 1;
    for (Object part : parts) {
      if (!isPart(part) || !UTF_8.newEncoder().canEncode(part.toString())) {
        return null;
      }
      bytes += part.toString().getBytes(UTF_8).length;
      json.add(quote(part.toString()));
    }
    return parts.isEmpty() || bytes > MOST_KEY_BYTES ? null : json.toString();
  }

  /**
   * The text of each element of a reply's {@code data}. Empty for any other text.
   */
  static List<String> data(String reply) {
    if (!reply.startsWith(DATA) || !reply.endsWith("]}")) {
      return List.of();
    }
    List<String> elements = new ArrayList<>();
    int start = DATA.length();
    int end = reply.length() - 2;
    int depth = 0;
    boolean quoted = false;
    for (int at = start; at < end; at++) {
      char c = reply.charAt(at);
      if (quoted) {
        at += c == '\\' ? 1 : 0;
        quoted = c != '"';
      } else if (c == '"') {
        quoted = true;
      } else if (c == '{' || c == '[') {
        depth++;
      } else if (c == '}' || c == ']') {
        depth--;
      } else if (c == ',' && depth == 0) {
        elements.add(reply.substring(start, at));
        start = at + 1;
      }
    }
    elements.add(reply.substring(start, end));
    return elements;
  }

  /**
   * A reply's {@code error}, for a log line: its control characters stay escaped.
   */
  static String error(String reply) {
    return reply.startsWith(ERROR) && reply.endsWith("\"}") && reply.length() > ERROR.length() + 1
        ? reply.substring(ERROR.length(), reply.length() - 2).replace("\\\"", "\"")
        : "a reply that is not keysieve's";
  }

  /** Another type's toString() need not be what the database has. */
  private static boolean isPart(Object part) {
    return part instanceof CharSequence || part instanceof Long || part instanceof Integer
        || part instanceof Short || part instanceof BigInteger || part instanceof UUID;
  }

  private static String quote(String text) {
    StringBuilder json = new StringBuilder("\"");
    for (char c : text.toCharArray()) {
      json.append(c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", (int) c) : c);
    }
    return json.append('"').toString();
  }
}
