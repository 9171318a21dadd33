package keysieve;

/** An HTTP reply. */
final class Reply {
  final int status;
  final String body;

  Reply(int status, String body) {
    this.status = status;
    this.body = body;
  }
}
