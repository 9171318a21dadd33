import java.time.Duration;

/** Ask ADDRESS TOKEN KEY...: prints whether each key of the guard g is absent. */
public final class Ask {
  private Ask() {}

  /** Prints one answer a line. */
  public static void main(String[] arguments) {
    Keysieve keysieve = new Keysieve(arguments[0], arguments[1], Duration.ofSeconds(2));
    for (int i = 2; i < arguments.length; i++) {
      System.out.println(keysieve.isAbsent("g", arguments[i]));
    }
  }
}
