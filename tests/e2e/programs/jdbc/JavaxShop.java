import java.io.IOException;
import java.util.EnumSet;
import javax.servlet.DispatcherType;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import keysieve.JavaxKeysieveFilter;
import keysieve.Keysieve;
import org.apache.catalina.Context;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;
import org.apache.tomcat.util.descriptor.web.ErrorPage;

/** JavaxShop, with Shop's arguments: a site on Tomcat 9, whose error page asks for a login. */
public final class JavaxShop extends HttpServlet {
  private static final long serialVersionUID = 1;

  @Override
  protected void service(HttpServletRequest request, HttpServletResponse response)
      throws IOException {
    response.setStatus(request.getDispatcherType() == DispatcherType.ERROR ? 401 : 200);
  }

  /** It serves until it is killed. */
  public static void main(String[] args) throws LifecycleException {
    Keysieve keysieve = Keysieve.builder(args[1]).token(args[2])
        .timeout(java.time.Duration.ofMillis(Long.parseLong(args[4]))).build();
    Tomcat tomcat = new Tomcat();
    Context context = tomcat.addContext("/shop", null);
    ErrorPage errors = new ErrorPage();
    errors.setLocation("/error");
    context.addErrorPage(errors);
    context.addServletContainerInitializer((classes, site) -> {
      site.addFilter("keysieve", new JavaxKeysieveFilter(keysieve)
          .route("/coupons/{id}", args[3], "id").route("/detail", args[3], "?id")
          .except("/coupons/10"))
          .addMappingForUrlPatterns(EnumSet.of(DispatcherType.REQUEST), false, "/*");
      site.addServlet("pages", new JavaxShop()).addMapping("/");
    }, null);
    Connector loopback = new Connector();
    loopback.setProperty("address", "127.0.0.1");
    loopback.setPort(Integer.parseInt(args[0]));
    tomcat.setConnector(loopback);
    tomcat.start();
    tomcat.getServer().await();
  }
}
