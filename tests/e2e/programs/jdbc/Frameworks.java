import com.zaxxer.hikari.HikariDataSource;
import java.io.Serializable;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Scanner;
import java.util.concurrent.Callable;
import javax.sql.DataSource;
import keysieve.Keysieve;
import org.hibernate.SessionFactory;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.support.PropertiesLoaderUtils;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import org.springframework.orm.hibernate3.HibernateTransactionManager;
import org.springframework.orm.hibernate3.LocalSessionFactoryBean;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Frameworks SCENARIO...: the auto-configuration, with Spring's JDBC and with Hibernate. */
public final class Frameworks {
  private static final ThreadLocal<String> TENANT = new ThreadLocal<>();

  private Frameworks() {}

  public static void main(String[] args) throws ReflectiveOperationException {
    Rig.run(Frameworks.class, args);
  }

  /** An application with two pools behind a router. */
  public static class Application {
    @Bean
    HikariDataSource home() {
      return Rig.pool(Rig.URL, 4);
    }

    @Bean
    HikariDataSource other() {
      return Rig.pool(System.getenv("OTHER_JDBC_URL"), 2);
    }

    @Bean
    DataSource router(@Qualifier("home") DataSource home, @Qualifier("other") DataSource other) {
      AbstractRoutingDataSource router = new AbstractRoutingDataSource() {
        @Override
        protected Object determineCurrentLookupKey() {
          return TENANT.get();
        }
      };
      router.setDefaultTargetDataSource(home);
      router.setTargetDataSources(Collections.singletonMap("other", other));
      return router;
    }
  }

  /** As the manual had it, before there was an auto-configuration. */
  public static class OwnClient {
    @Bean
    Keysieve keysieve() {
      return Rig.keysieve();
    }
  }

  /** A row of t. */
  public static class Row {
    Long id;
    String value;
  }

  /** Boot 2 finds the class in spring.factories and Boot 3 in the imports, after the user's own. */
  private static AnnotationConfigApplicationContext start(Class<?> own, String... properties)
      throws Exception {
    String name = PropertiesLoaderUtils.loadAllProperties("META-INF/spring.factories")
        .getProperty("org.springframework.boot.autoconfigure.EnableAutoConfiguration");
    Rig.expect(name, new Scanner(Frameworks.class.getResourceAsStream("/META-INF/spring/"
        + "org.springframework.boot.autoconfigure.AutoConfiguration.imports"), "UTF-8").next());
    Map<String, Object> values = new HashMap<>();
    for (int i = 0; i < properties.length; i += 2) {
      values.put(properties[i], properties[i + 1]);
    }
    AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
    context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("test", values));
    context.register(Application.class, own, Class.forName(name));
    context.refresh();
    return context;
  }

  private static AnnotationConfigApplicationContext startGuarded() throws Exception {
    return start(Object.class, "keysieve.token", "secret",
        "keysieve.url", System.getenv("CLOSED_URL") + ", " + System.getenv("KEYSIEVE_URL"));
  }

  static void properties() throws Exception {
    try (AnnotationConfigApplicationContext context = start(Object.class, "keysieve.url", "")) {
      Rig.expect(0, context.getBeanNamesForType(Keysieve.class).length);
      Rig.expect(HikariDataSource.class, context.getBean("home").getClass());
    }
    try (AnnotationConfigApplicationContext context = start(OwnClient.class,
        "keysieve.url", System.getenv("CLOSED_URL"), "keysieve.queries", "false")) {
      Rig.expect(false, context.getBean(Keysieve.class).check("g", -1));
      Rig.expect(HikariDataSource.class, context.getBean("home").getClass());
    }
    HikariDataSource pool;
    try (AnnotationConfigApplicationContext context = startGuarded()) {
      // Debian's Spring cannot make a proxy of a class, so this is the plain wrapper.
      DataSource bean = context.getBean("home", DataSource.class);
      Rig.expect(true, Rig.finds(bean, 7));
      pool = bean.unwrap(HikariDataSource.class);
      Rig.expect(4, pool.getMaximumPoolSize());
    }
    Rig.expect(true, pool.isClosed());
  }

  static void jdbcTemplate() throws Exception {
    try (AnnotationConfigApplicationContext context = startGuarded()) {
      DataSource router = context.getBean("router", DataSource.class);
      JdbcTemplate jdbc = new JdbcTemplate(router);
      PlatformTransactionManager manager = new DataSourceTransactionManager(router);
      Callable<List<?>> miss = () -> jdbc.queryForList(Rig.FIND, Rig.absent());
      Callable<Long> count =
          () -> jdbc.queryForObject("SELECT COUNT(*) FROM t WHERE id = ?", Long.class, -1);
      try (Crowd flood = Crowd.flood(miss); Crowd counts = Crowd.flood(count)) {
        Rig.expect(Collections.emptyList(), Rig.spared(miss));
        Rig.expect(0L, Rig.spared(count));
        Rig.expect(Collections.emptyList(), Rig.spared(() -> reading(manager).execute(
            status -> jdbc.queryForList(Rig.FIND, -1L))));
        Rig.expect(1, new TransactionTemplate(manager).execute(status -> {
          status.setRollbackOnly();
          jdbc.update("INSERT INTO t (id) VALUES (600)");
          return jdbc.queryForList(Rig.FIND, 600L).size();
        }));
        TENANT.set("other");
        Rig.expect(1, jdbc.queryForList(Rig.FIND, 1001L).size());
        TENANT.remove();
      }
    }
  }

  static void hibernate() throws Exception {
    try (AnnotationConfigApplicationContext context = startGuarded()) {
      SessionFactory sessions = sessionFactory(context.getBean("router", DataSource.class));
      PlatformTransactionManager manager = new HibernateTransactionManager(sessions);
      Callable<Object> miss = () -> reading(manager).execute(status -> get(sessions, Rig.absent()));
      try (Crowd flood = Crowd.flood(miss)) {
        Rig.expect(null, Rig.spared(miss));
        Rig.expect(7L, reading(manager).execute(status -> get(sessions, 7L)).id);
        Rig.expect(601L, new TransactionTemplate(manager).execute(status -> {
          Row row = new Row();
          row.id = 601L;
          sessions.getCurrentSession().save(row);
          sessions.getCurrentSession().flush();
          sessions.getCurrentSession().clear();
          return get(sessions, 601L).id;
        }));
        Rig.expect(601L, reading(manager).execute(status -> get(sessions, 601L)).id);
      }
    }
  }

  private static Row get(SessionFactory sessions, Serializable id) {
    return (Row) sessions.getCurrentSession().get(Row.class, id);
  }

  private static TransactionTemplate reading(PlatformTransactionManager manager) {
    TransactionTemplate transaction = new TransactionTemplate(manager);
    transaction.setReadOnly(true);
    return transaction;
  }

  private static SessionFactory sessionFactory(DataSource source) throws Exception {
    LocalSessionFactoryBean factory = new LocalSessionFactoryBean();
    factory.setDataSource(source);
    factory.setMappingLocations(new ByteArrayResource(("<!DOCTYPE hibernate-mapping PUBLIC"
        + " '-//Hibernate/Hibernate Mapping DTD 3.0//EN'"
        + " 'classpath://org/hibernate/hibernate-mapping-3.0.dtd'>"
        + "<hibernate-mapping default-access='field' default-lazy='false'>"
        + "<class name='Frameworks$Row' table='t'><id name='id'/>"
        + "<property name='value' column='v'/></class></hibernate-mapping>").getBytes("UTF-8")));
    Properties settings = new Properties();
    settings.setProperty("hibernate.dialect",
        "org.hibernate.dialect." + (Rig.POSTGRES ? "PostgreSQLDialect" : "MySQL5Dialect"));
    settings.setProperty("hibernate.temp.use_jdbc_metadata_defaults", "false");
    settings.setProperty("hibernate.use_sql_comments", "true");
    factory.setHibernateProperties(settings);
    factory.afterPropertiesSet();
    return factory.getObject();
  }
}
