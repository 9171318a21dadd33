package keysieve;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** One of a filter's paths, such as "/shops/{shop}/p/{sku}.json", and where its key is. */
final class Route {
  private static final String TEXT = "[^/{}*?%]";
  private static final Pattern SHAPE = Pattern.compile(
      "/|(/(" + TEXT + "+|" + TEXT + "*\\{\\w+}" + TEXT + "*))*(/\\*\\*)?");
  private static final Pattern NAME = Pattern.compile("\\{(\\w+)}");
  private static final Pattern PADDED = Pattern.compile(
      "\\A[\\x00- \\p{javaWhitespace}]|[\\x00- \\p{javaWhitespace}]\\z");

  final String guard;

  private final Pattern pattern;
  private final List<String> names = new ArrayList<>();
  private final List<String> parameters;

  Route(String path, String guard, List<String> parameters) {
    if (!SHAPE.matcher(path).matches() || path.isEmpty()) {
      throw new IllegalArgumentException(path + ": a path is like /coupons/{id}.json or /p/{id}/**."
          + " A segment has at most one {name}, and a query parameter is named after the guard");
    }
    for (String name : parameters) {
      if (!name.matches("\\?.+") && !path.contains("{" + name + "}")) {
        throw new IllegalArgumentException(
            path + " has no {" + name + "}. A query parameter is written \"?" + name + "\"");
      }
    }
    this.guard = guard;
    this.parameters = parameters;
    String fixed = path.replaceFirst("/(\\*\\*)?$", "");
    StringBuilder regex = new StringBuilder();
    int copied = 0;
    for (Matcher name = NAME.matcher(fixed); name.find(); copied = name.end()) {
      regex.append(Pattern.quote(fixed.substring(copied, name.start()))).append("([^/]+)");
      names.add(name.group(1));
    }
    regex.append(Pattern.quote(fixed.substring(copied)));
    pattern = Pattern.compile(regex + (path.endsWith("/**") ? "(?:/.*)?" : "/?"), Pattern.DOTALL);
  }

  /** The path is decoded. */
  boolean matches(String path) {
    return pattern.matcher(path).matches();
  }

  /** The key in a request that matches. Null if the application may read another. */
  List<String> key(String path, Function<String, String[]> query) {
    Matcher match = pattern.matcher(path);
    if (!match.matches()) {
      return null;
    }
    List<String> key = new ArrayList<>();
    for (String name : parameters) {
      String[] values = name.startsWith("?")
          ? query.apply(name.substring(1))
          : new String[] {match.group(names.indexOf(name) + 1)};
      if (values == null || values.length != 1 || !isPlain(values[0])) {
        return null;
      }
      key.add(values[0]);
    }
    return key;
  }

  /** Applications trim values, split them at commas, and put their forms where a key would be. */
  private static boolean isPlain(String value) {
    return !value.isEmpty() && !PADDED.matcher(value).find() && !value.contains(",")
        && !value.equalsIgnoreCase("new") && !value.equalsIgnoreCase("create");
  }
}
