package keysieve.jdbc;

/** Hears whether a query found nothing, once the application has read that far. */
@FunctionalInterface
interface Outcome {
  void onResult(boolean empty);
}
