package keysieve;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.StringJoiner;
import java.util.UUID;

/** The little JSON that the daemon's routes need. The JDK has none. */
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
      if (!isPart(part) || !isWellFormed(part.toString())) {
        return null;
      }
      bytes += part.toString().getBytes(UTF_8).length;
      json.add(quote(part.toString(), new StringBuilder()));
    }
    return parts.isEmpty() || bytes > MOST_KEY_BYTES ? null : json.toString();
  }

  /**
   * The text of each element of a reply's {@code data}. Empty for any other text.
   */
  static List<String> data(String reply) {
    if (!reply.startsWith(DATA) || !reply.endsWith("]}")) {
      return Collections.emptyList();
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

  /** False for a text with half a surrogate pair, which UTF-8 cannot hold. */
  static boolean isWellFormed(String text) {
    for (int at = 0; at < text.length(); at++) {
      if (Character.isSurrogate(text.charAt(at))
          && Character.isBmpCodePoint(text.codePointAt(at++))) {
        return false;
      }
    }
    return true;
  }

  static StringBuilder quote(String text, StringBuilder json) {
    json.append('"');
    int copied = 0;
    for (int at = 0; at < text.length(); at++) {
      char c = text.charAt(at);
      if (c < ' ' || c == '"' || c == '\\') {
        json.append(text, copied, at).append('\\').append(c < 16 ? "u000" : "u00")
            .append(Integer.toHexString(c));
        copied = at + 1;
      }
    }
    return (copied == 0 ? json.append(text) : json.append(text, copied, text.length())).append('"');
  }

  /** The string that a flat object has under this name. Null if it has none. */
  static String text(String object, String name) {
    String start = "\"" + name + "\":\"";
    if (!object.contains(start)) {
      return null;
    }
    StringBuilder text = new StringBuilder();
    try {
      for (int at = object.indexOf(start) + start.length(); object.charAt(at) != '"'; at++) {
        if (object.charAt(at) != '\\') {
          text.append(object.charAt(at));
        } else if (object.charAt(++at) == 'u') {
          text.append((char) Integer.parseInt(object.substring(at + 1, at + 5), 16));
          at += 4;
        } else {
          text.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(object.charAt(at))));
        }
      }
    } catch (IndexOutOfBoundsException | NumberFormatException malformed) {
      return null;
    }
    return text.toString();
  }
}
