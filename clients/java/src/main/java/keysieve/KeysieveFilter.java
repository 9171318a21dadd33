package keysieve;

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

/**
 * Answers 404 to a GET or HEAD for a row that surely does not exist. In any doubt, the request goes
 * on. In Spring Boot, return it from a {@code @Bean} method:
 *
 * <pre>{@code
 * new KeysieveFilter(keysieve).route("/coupons/{id}", "coupon", "id").except("/coupons/popular")
 * }</pre>
 */
public final class KeysieveFilter implements Filter {
  private final Routes routes;

  /** Makes a filter that has no routes yet. */
  public KeysieveFilter(Keysieve keysieve) {
    routes = new Routes(keysieve);
  }

  /**
   * Guards a path. If several match a request, it is denied only if each guard says "absent".
   *
   * @param path within the application. A {name} is within a segment, and /** at the end any rest.
   * @param parameter where the key is: a {name} of the path, or "?name" for a query parameter.
   * @param more the same for each further column of the guard's key, in their order.
   */
  public KeysieveFilter route(String path, String guard, String parameter, String... more) {
    routes.add(path, guard, parameter, more);
    return this;
  }

  /** Never denies this path, which is a page of its own that a route also matches. */
  public KeysieveFilter except(String path) {
    routes.except(path);
    return this;
  }

  /**
   * Stops the application's start if keysieve refuses the token or a guard's name. If it does so
   * later, that is logged as an error, and requests pass.
   */
  @Override
  public void init(FilterConfig config) {
    routes.verify();
  }

  @Override
  public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
      throws IOException, ServletException {
    if (request instanceof HttpServletRequest && isAbsent((HttpServletRequest) request)) {
      HttpServletResponse denial = (HttpServletResponse) response;
      // A cached denial would go on denying a new row.
      denial.setHeader("Cache-Control", "no-store");
      // sendError() would go on to the error page, where Spring Security may ask for a login.
      denial.setStatus(HttpServletResponse.SC_NOT_FOUND);
    } else {
      chain.doFilter(request, response);
    }
  }

  private boolean isAbsent(HttpServletRequest request) throws IOException {
    return request.getDispatcherType() == DispatcherType.REQUEST && routes.deny(request.getMethod(),
        request.getRequestURI(), request.getContextPath(), request::getParameterValues);
  }
}
