package keysieve;

import java.io.IOException;

/**
 * Makes your object from a row, as in {@code json -> mapper.readValue(json, Coupon.class)}.
 */
@FunctionalInterface
public interface RowReader<T> {
  /**
   * {@code json} is an object, or a list of them for a guard with {@code rows = "all"}. If this
   * throws or returns null, the application's query runs.
   */
  T read(String json) throws IOException;
}
