package keysieve;

/**
 * keysieve refused the token, or does not know the guard. Nothing is protected until that is
 * mended.
 */
public final class ConfigurationException extends RuntimeException {
  private static final long serialVersionUID = 1;

  ConfigurationException(String message) {
    super(message);
  }
}
