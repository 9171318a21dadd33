package keysieve.spring;

import java.sql.Connection;
import java.util.logging.Logger;
import javax.sql.DataSource;
import keysieve.Keysieve;
import keysieve.jdbc.GuardedDataSource;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.framework.AopConfigException;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.Ordered;
import org.springframework.util.ClassUtils;

/** Wraps each bean that is a pool, before anything else does. It leaves a router as it is. */
public final class PoolWrapper implements BeanPostProcessor, Ordered, SmartInitializingSingleton {
  private static final Logger LOG = Logger.getLogger("keysieve");

  private final BeanFactory beans;
  private volatile boolean hasWrapped;
  private volatile String unknown;

  PoolWrapper(BeanFactory beans) {
    this.beans = beans;
  }

  @Override
  public int getOrder() {
    return Ordered.HIGHEST_PRECEDENCE;
  }

  @Override
  public Object postProcessBeforeInitialization(Object bean, String name) {
    return bean;
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (bean instanceof GuardedDataSource) {
      hasWrapped = true;
    } else if (bean instanceof DataSource && GuardedDataSource.isKnownPool((DataSource) bean)) {
      hasWrapped = true;
      LOG.info("keysieve guards the queries of the bean " + name);
      return keepingItsClass(bean, beans.getBean(Keysieve.class).wrap((DataSource) bean));
    } else if (bean instanceof DataSource) {
      unknown = name;
    }
    return bean;
  }

  @Override
  public void afterSingletonsInstantiated() {
    if (!hasWrapped && unknown != null) {
      LOG.warning("keysieve has found no pool among the beans. Make each pool behind the bean "
          + unknown + " a bean too, or give it to keysieve.wrap");
    }
  }

  /** Applications inject a pool by its class, such as HikariDataSource, to tune or to watch it. */
  private static Object keepingItsClass(Object pool, DataSource guarded) {
    // Druid's returns a class of its own, which a guarded connection is not.
    if (ClassUtils.getMethod(pool.getClass(), "getConnection", new Class<?>[0]).getReturnType()
        != Connection.class) {
      return asDataSource(pool, guarded, "its connections have a class of their own");
    }
    ProxyFactory factory = new ProxyFactory(pool);
    factory.setProxyTargetClass(true);
    factory.addAdvice(advice(guarded));
    try {
      return factory.getProxy();
    } catch (AopConfigException | UnsupportedOperationException error) {
      return asDataSource(pool, guarded, error.toString());
    }
  }

  private static DataSource asDataSource(Object pool, DataSource guarded, String reason) {
    LOG.warning("keysieve guards a " + pool.getClass().getName() + ", which can now be injected"
        + " only as a DataSource. Its unwrap() gives the pool. The cause: " + reason);
    return guarded;
  }

  private static MethodInterceptor advice(DataSource guarded) {
    return call -> {
      String name = call.getMethod().getName();
      Object[] args = call.getArguments();
      if (name.equals("evictConnection") && args.length == 1 && args[0] instanceof Connection) {
        // HikariCP ignores a connection that is not of its own class.
        args[0] = Keysieve.pooled((Connection) args[0]);
      }
      if (!name.equals("getConnection") || args.length == 1) {
        return call.proceed();
      }
      return args.length == 0
          ? guarded.getConnection() : guarded.getConnection((String) args[0], (String) args[1]);
    };
  }
}
