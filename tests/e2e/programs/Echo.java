import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;

/** Echo PORT FOLDER: answers with the last segment of the path, or else with item_id. */
public final class Echo extends HttpServlet {
  private static final long serialVersionUID = 1;

  @Override
  protected void doGet(HttpServletRequest request, HttpServletResponse response)
      throws IOException {
    String path = request.getPathInfo();
    String key = path.startsWith("/p/") ? path.substring(3) : request.getParameter("item_id");
    response.getOutputStream().write((key == null ? "" : key).getBytes(StandardCharsets.UTF_8));
  }

  /** Serves until it is killed. */
  public static void main(String[] arguments) throws LifecycleException {
    Tomcat tomcat = new Tomcat();
    tomcat.setBaseDir(arguments[1]);
    tomcat.setPort(Integer.parseInt(arguments[0]));
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    tomcat.getConnector().setProperty("bindOnInit", "false");
    tomcat.addContext("", null);
    tomcat.addServlet("", "echo", new Echo()).addMapping("/*");
    tomcat.start();
    tomcat.getServer().await();
  }
}
