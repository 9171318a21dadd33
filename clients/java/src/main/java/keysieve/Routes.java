package keysieve;

import static java.util.stream.Collectors.toList;

import java.io.UnsupportedEncodingException;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.regex.Pattern;

/** Which requests a servlet filter denies, for either servlet API. */
final class Routes {
  /** What frameworks read in different ways: ; and + and //, dot segments, and some escapes. */
  private static final Pattern AMBIGUOUS = Pattern.compile(
      "[;+]|//|/(\\.|%2e){1,2}(/|$)|%(2f|5c|25|00|(?![0-9a-f]{2}))", Pattern.CASE_INSENSITIVE);

  private final Keysieve keysieve;
  private final List<Route> routes = new CopyOnWriteArrayList<>();
  private final List<Route> exceptions = new CopyOnWriteArrayList<>();

  Routes(Keysieve keysieve) {
    this.keysieve = keysieve.lenient();
  }

  void add(String path, String guard, String parameter, String... more) {
    List<String> parameters = new ArrayList<>(Arrays.asList(more));
    parameters.add(0, parameter);
    routes.add(new Route(path, Objects.requireNonNull(guard), parameters));
  }

  void except(String path) {
    exceptions.add(new Route(path, null, Collections.emptyList()));
  }

  void verify() {
    keysieve.verify(routes.stream().map(route -> route.guard).distinct().toArray(String[]::new));
  }

  boolean deny(String method, String uri, String contextPath, Function<String, String[]> query)
      throws UnsupportedEncodingException {
    if (!method.equals("GET") && !method.equals("HEAD") || !uri.startsWith(contextPath)
        || AMBIGUOUS.matcher(uri).find()) {
      return false;
    }
    String path = URLDecoder.decode(uri.substring(contextPath.length()), "UTF-8");
    List<Route> matching = routes.stream().filter(route -> route.matches(path)).collect(toList());
    return !matching.isEmpty()
        && exceptions.stream().noneMatch(route -> route.matches(path))
        && matching.stream().noneMatch(
            route -> keysieve.checkFromUrl(route.guard, route.key(path, query)));
  }
}
