package keysieve.spring;

import java.util.Arrays;
import keysieve.Keysieve;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.BeanFactoryUtils;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;

/**
 * Puts the query guard before each pool that is a bean, if {@code keysieve.url} is set. Spring Boot
 * finds this class by itself. Without Boot, {@code @Import} it after any Keysieve bean of your own.
 */
public class KeysieveAutoConfiguration {
  /**
   * A client for {@code keysieve.url}, which may have several URLs with commas between them.
   */
  @Bean
  @Conditional(NeedsClient.class)
  public static Keysieve keysieveClient(Environment environment) {
    String[] urls = environment.getRequiredProperty("keysieve.url").split(",");
    return Keysieve.builder(urls[0], Arrays.copyOfRange(urls, 1, urls.length))
        .token(environment.getProperty("keysieve.token")).build();
  }

  /**
   * Unless {@code keysieve.queries} is false.
   */
  @Bean
  @Conditional(GuardsQueries.class)
  public static PoolWrapper keysievePoolWrapper(BeanFactory beans) {
    return new PoolWrapper(beans);
  }

  private static boolean hasUrl(ConditionContext context) {
    return !context.getEnvironment().getProperty("keysieve.url", "").trim().isEmpty();
  }

  static final class NeedsClient implements Condition {
    @Override
    public boolean matches(ConditionContext context, AnnotatedTypeMetadata bean) {
      return hasUrl(context) && BeanFactoryUtils.beanNamesForTypeIncludingAncestors(
          context.getBeanFactory(), Keysieve.class, true, false).length == 0;
    }
  }

  static final class GuardsQueries implements Condition {
    @Override
    public boolean matches(ConditionContext context, AnnotatedTypeMetadata bean) {
      return hasUrl(context)
          && context.getEnvironment().getProperty("keysieve.queries", Boolean.class, true);
    }
  }
}
