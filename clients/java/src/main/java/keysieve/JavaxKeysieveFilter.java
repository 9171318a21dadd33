package keysieve;

import java.io.IOException;
import javax.servlet.DispatcherType;
import javax.servlet.Filter;
import javax.servlet.FilterChain;
import javax.servlet.FilterConfig;
import javax.servlet.ServletException;
import javax.servlet.ServletRequest;
import javax.servlet.ServletResponse;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;

/**
 * {@link KeysieveFilter} for {@code javax.servlet}, as in Spring Boot 2 and Tomcat 9.
 */
public final class JavaxKeysieveFilter implements Filter {
  private final Routes routes;

  /** Makes a filter that has no routes yet. */
  public JavaxKeysieveFilter(Keysieve keysieve) {
    routes = new Routes(keysieve);
  }

  /**
   * As {@link KeysieveFilter#route}.
   */
  public JavaxKeysieveFilter route(String path, String guard, String parameter, String... more) {
    routes.add(path, guard, parameter, more);
    return this;
  }

  /**
   * As {@link KeysieveFilter#except}.
   */
  public JavaxKeysieveFilter except(String path) {
    routes.except(path);
    return this;
  }

  @Override
  public void init(FilterConfig config) {
    routes.verify();
  }

  /** Before servlets 4.0, a filter must have this. */
  @Override
  public void destroy() {}

  @Override
  public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
      throws IOException, ServletException {
    HttpServletRequest http =
        request instanceof HttpServletRequest ? (HttpServletRequest) request : null;
    if (http == null || http.getDispatcherType() != DispatcherType.REQUEST || !routes.deny(
        http.getMethod(), http.getRequestURI(), http.getContextPath(), http::getParameterValues)) {
      chain.doFilter(request, response);
      return;
    }
    ((HttpServletResponse) response).setHeader("Cache-Control", "no-store");
    ((HttpServletResponse) response).setStatus(HttpServletResponse.SC_NOT_FOUND);
  }
}
