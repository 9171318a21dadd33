import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.time.Duration;
import java.util.EnumSet;
import keysieve.Keysieve;
import keysieve.KeysieveFilter;
import org.apache.catalina.Context;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;

/** Shop PORT URL TOKEN GUARD TIMEOUT_MS: a site under /shop whose every page is "application". */
public final class Shop extends HttpServlet {
  private static final long serialVersionUID = 1;

  @Override
  protected void service(HttpServletRequest request, HttpServletResponse response)
      throws IOException {
    response.getWriter().write("application");
  }

  /** Exits with 1 if the application does not start. */
  public static void main(String[] args) throws LifecycleException {
    Keysieve keysieve = Keysieve.builder(args[1]).token(args[2])
        .timeout(Duration.ofMillis(Long.parseLong(args[4]))).build();
    KeysieveFilter filter = new KeysieveFilter(keysieve)
        .route("/coupons/{id}/**", args[3], "id")
        .route("/detail", args[3], System.getenv().getOrDefault("PARAMETER", "?id"))
        .route("/shops/{shop}/p", "by_shop", "shop", "?code")
        .route("/codes/{code}", "code", "code")
        .route("/codes/{id}", args[3], "id")
        .route("/c/{code}", "code", "code")
        .route("/receipts/no-{id}.pdf", args[3], "id")
        .except("/c/popular")
        .except("/c/{code}.json");

    Tomcat tomcat = new Tomcat();
    Context context = tomcat.addContext("/shop", null);
    // This is what Spring Boot does with a bean that is a Filter.
    context.addServletContainerInitializer((classes, servlets) -> {
      servlets.addServlet("shop", new Shop()).addMapping("/");
      servlets.addFilter("keysieve", filter)
          .addMappingForUrlPatterns(EnumSet.of(DispatcherType.REQUEST), false, "/*");
    }, null);
    tomcat.start();
    if (!context.getState().isAvailable()) {
      System.exit(1);
    }
    Connector connector = new Connector();
    connector.setPort(Integer.parseInt(args[0]));
    connector.setProperty("address", "127.0.0.1");
    tomcat.setConnector(connector);
    tomcat.getServer().await();
  }
}
