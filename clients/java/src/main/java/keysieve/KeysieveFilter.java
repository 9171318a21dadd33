package keysieve;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toList;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.FilterConfig;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.regex.Pattern;

/**
 * Answers 404 to a GET or HEAD for a row that surely does not exist. In any doubt, the request goes
 * on. In Spring Boot, return it from a {@code @Bean} method:
 *
 * <pre>{@code
 * new KeysieveFilter(keysieve).route("/coupons/{id}", "coupon", "id").except("/coupons/popular")
 * }</pre>
 */
public final class KeysieveFilter implements Filter {
  /** What frameworks read in different ways: ; and + and //, dot segments, and some escapes. */
  private static final Pattern AMBIGUOUS = Pattern.compile(
      "[;+]|//|/(\\.|%2e){1,2}(/|$)|%(2f|5c|25|00|(?![0-9a-f]{2}))", Pattern.CASE_INSENSITIVE);

  private final Keysieve keysieve;
  private final List<Route> routes = new CopyOnWriteArrayList<>();
  private final List<Route> exceptions = new CopyOnWriteArrayList<>();

  /** Makes a filter that has no routes yet. */
  public KeysieveFilter(Keysieve keysieve) {
    this.keysieve = keysieve.lenient();
  }

  /**
   * Guards a path. If several match a request, it is denied only if each guard says "absent".
   *
   * @param path within the application. A {name} is one segment, and /** at the end is any rest.
   * @param parameter where the key is: a {name} of the path, or "?name" for a query parameter.
   * @param more the same for each further column of the guard's key, in their order.
   */
  public KeysieveFilter route(String path, String guard, String parameter, String... more) {
    List<String> parameters = new ArrayList<>(List.of(parameter));
    parameters.addAll(List.of(more));
    routes.add(new Route(path, Objects.requireNonNull(guard), parameters));
    return this;
  }

  /** Never denies this path, which is a page of its own that a route also matches. */
  public KeysieveFilter except(String path) {
    exceptions.add(new Route(path, null, List.of()));
    return this;
  }

  /**
   * Stops the application's start if keysieve refuses the token or a guard's name. If it does so
   * later, that is logged as an error, and requests pass.
   */
  @Override
  public void init(FilterConfig config) {
    keysieve.verify(routes.stream().map(route -> route.guard).distinct().toArray(String[]::new));
  }

  @Override
  public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
      throws IOException, ServletException {
    if (request instanceof HttpServletRequest && isAbsent((HttpServletRequest) request)) {
      HttpServletResponse denial = (HttpServletResponse) response;
      // A cached denial would go on denying a new row.
      denial.setHeader("Cache-Control", "no-store");
      denial.sendError(HttpServletResponse.SC_NOT_FOUND);
    } else {
      chain.doFilter(request, response);
    }
  }

  private boolean isAbsent(HttpServletRequest request) {
    String uri = request.getRequestURI();
    if (request.getDispatcherType() != DispatcherType.REQUEST
        || !List.of("GET", "HEAD").contains(request.getMethod())
        || !uri.startsWith(request.getContextPath()) || AMBIGUOUS.matcher(uri).find()) {
      return false;
    }
    List<String> path =
        Route.split(URLDecoder.decode(uri.substring(request.getContextPath().length()), UTF_8));
    List<Route> matching = routes.stream().filter(route -> route.matches(path)).collect(toList());
    return !matching.isEmpty()
        && exceptions.stream().noneMatch(route -> route.matches(path))
        && matching.stream().noneMatch(
            route -> keysieve.checkFromUrl(route.guard, route.key(path, request)));
  }
}
