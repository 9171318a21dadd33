package keysieve.jdbc;

import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.lang.reflect.UndeclaredThrowableException;
import java.sql.SQLException;
import java.sql.Wrapper;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Stands behind one of JDBC's interfaces, whichever version of it the JVM has. */
abstract class Handler implements InvocationHandler {
  private static final Map<Class<?>, Constructor<?>> CONSTRUCTORS = new ConcurrentHashMap<>();

  abstract Object handle(Method method, Object[] args) throws SQLException;

  /** What it stands for, if that exists yet. */
  abstract Object target();

  final <T> T proxy(Class<T> type) {
    Constructor<?> known = CONSTRUCTORS.get(type);
    try {
      return type.cast((known != null ? known : constructor(type)).newInstance(this));
    } catch (ReflectiveOperationException impossible) {
      throw new AssertionError(impossible);
    }
  }

  private Constructor<?> constructor(Class<?> type) throws NoSuchMethodException {
    Constructor<?> found =
        Proxy.newProxyInstance(Handler.class.getClassLoader(), new Class<?>[] {type}, this)
            .getClass().getConstructor(InvocationHandler.class);
    CONSTRUCTORS.put(type, found);
    return found;
  }

  @Override
  public final Object invoke(Object proxy, Method method, Object[] args) throws SQLException {
    Class<?> owner = method.getDeclaringClass();
    if (owner == Object.class) {
      return method.getName().equals("equals") ? (Object) (proxy == args[0])
          : method.getName().equals("hashCode") ? (Object) System.identityHashCode(proxy)
          : target() != null ? target().toString() : "keysieve, not yet connected";
    }
    // unwrap() is always passed on: a pool gives the driver's object, and callers cast that.
    if (owner == Wrapper.class && method.getName().equals("isWrapperFor") && args[0] != null
        && ((Class<?>) args[0]).isInstance(proxy)) {
      return true;
    }
    return handle(method, args);
  }

  static Object forward(Object target, Method method, Object[] args) throws SQLException {
    try {
      return method.invoke(target, args);
    } catch (InvocationTargetException wrapper) {
      Throwable cause = wrapper.getCause();
      if (cause instanceof SQLException) {
        throw (SQLException) cause;
      } else if (cause instanceof Error) {
        throw (Error) cause;
      }
      throw cause instanceof RuntimeException
          ? (RuntimeException) cause : new UndeclaredThrowableException(cause);
    } catch (IllegalAccessException impossible) {
      throw new AssertionError(impossible);
    }
  }
}
