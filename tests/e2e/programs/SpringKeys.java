import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.format.support.DefaultFormattingConversionService;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.support.ConfigurableWebBindingInitializer;
import org.springframework.web.context.support.GenericWebApplicationContext;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

/** SpringKeys PORT FOLDER: names in a header the key that Spring MVC hands to a controller. */
@RestController
public final class SpringKeys {
  @GetMapping("/coupons/{id}")
  public ResponseEntity<Void> idInPath(@PathVariable("id") long id) {
    return ResponseEntity.ok().header("Row", Long.toString(id)).build();
  }

  @GetMapping("/coupon")
  public ResponseEntity<Void> idInQuery(@RequestParam("coupon_id") long id) {
    return idInPath(id);
  }

  @GetMapping("/codes/{code}")
  public ResponseEntity<Void> codeInPath(@PathVariable("code") String code) {
    String hex = HexFormat.of().formatHex(code.getBytes(StandardCharsets.UTF_8));
    return ResponseEntity.ok().header("Code", hex).build();
  }

  @GetMapping("/code")
  public ResponseEntity<Void> codeInQuery(@RequestParam("coupon_code") String code) {
    return codeInPath(code);
  }

  /** Serves until it is killed. */
  public static void main(String[] arguments) throws LifecycleException {
    GenericWebApplicationContext spring = new GenericWebApplicationContext();
    // Debian's Spring cannot make the proxies of @EnableWebMvc on Java 17.
    ConfigurableWebBindingInitializer binding = new ConfigurableWebBindingInitializer();
    binding.setConversionService(new DefaultFormattingConversionService());
    RootBeanDefinition adapter = new RootBeanDefinition(RequestMappingHandlerAdapter.class);
    adapter.getPropertyValues().add("webBindingInitializer", binding);
    spring.registerBeanDefinition("adapter", adapter);
    spring.registerBeanDefinition(
        "mapping", new RootBeanDefinition(RequestMappingHandlerMapping.class));
    spring.getBeanFactory().registerSingleton("keys", new SpringKeys());
    Tomcat tomcat = new Tomcat();
    tomcat.setBaseDir(arguments[1]);
    tomcat.setPort(Integer.parseInt(arguments[0]));
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    tomcat.getConnector().setProperty("bindOnInit", "false");
    tomcat.addContext("", null);
    tomcat.addServlet("", "spring", new DispatcherServlet(spring)).addMapping("/");
    tomcat.start();
    tomcat.getServer().await();
  }
}
