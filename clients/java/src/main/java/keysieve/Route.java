package keysieve;

import jakarta.servlet.http.HttpServletRequest;
import java.util.ArrayList;
import java.util.List;

/** One of a filter's paths, such as "/shops/{shop}/p/{sku}", and where its key is. */
final class Route {
  final String guard;

  private final List<String> segments;
  private final boolean openEnded;
  private final List<String> parameters;

  Route(String path, String guard, List<String> parameters) {
    if (!path.matches("/|(/([^/{}*?%]+|\\{\\w+}))*(/\\*\\*)?") || path.isEmpty()) {
      throw new IllegalArgumentException(path + ": a path is like /coupons/{id} or /p/{id}/**."
          + " A {name} is a whole segment, and a query parameter is only named after the guard");
    }
    for (String name : parameters) {
      if (!name.matches("\\?.+") && !path.contains("{" + name + "}")) {
        throw new IllegalArgumentException(
            path + " has no {" + name + "}. A query parameter is written \"?" + name + "\"");
      }
    }
    this.guard = guard;
    this.openEnded = path.endsWith("/**");
    this.segments = split(openEnded ? path.substring(0, path.length() - 3) : path);
    this.parameters = parameters;
  }

  static List<String> split(String path) {
    return path.length() <= 1 ? List.of() : List.of(path.substring(1).split("/"));
  }

  boolean matches(List<String> path) {
    if (openEnded ? path.size() < segments.size() : path.size() != segments.size()) {
      return false;
    }
    for (int i = 0; i < segments.size(); i++) {
      if (!segments.get(i).startsWith("{") && !segments.get(i).equals(path.get(i))) {
        return false;
      }
    }
    return true;
  }

  /** The key in a request that matches. Null if the application may read another. */
  List<String> key(List<String> path, HttpServletRequest request) {
    List<String> key = new ArrayList<>();
    for (String name : parameters) {
      String[] values = name.startsWith("?")
          ? request.getParameterValues(name.substring(1))
          : new String[] {path.get(segments.indexOf("{" + name + "}"))};
      if (values == null || values.length != 1 || !isPlain(values[0])) {
        return null;
      }
      key.add(values[0]);
    }
    return key;
  }

  /** Applications trim values, split them at commas, and put their forms where a key would be. */
  private static boolean isPlain(String value) {
    return !value.isEmpty() && value.equals(value.strip().trim()) && !value.contains(",")
        && !value.equalsIgnoreCase("new") && !value.equalsIgnoreCase("create");
  }
}
