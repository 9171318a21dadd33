package keysieve.jdbc;

import java.sql.Connection;
import java.sql.SQLException;

/** What the application has done to one connection, since it took it. */
final class SessionState {
  private final boolean firstAutoCommit;
  private final boolean firstReadOnly;
  private boolean autoCommit;
  private boolean readOnly;
  private boolean used;
  private boolean hasOwnIsolation;
  private boolean changed;
  private boolean hasTemporaryTable;
  private boolean unprovable;
  /** One that SQL has begun, so that neither the driver nor the pool knows of it. */
  private boolean hasOwnTransaction;

  SessionState(boolean autoCommit, boolean readOnly) {
    this.firstAutoCommit = autoCommit;
    this.firstReadOnly = readOnly;
    this.autoCommit = autoCommit;
    this.readOnly = readOnly;
  }

  boolean autoCommit() {
    return autoCommit;
  }

  boolean readOnly() {
    return readOnly;
  }

  boolean isUsed() {
    return used;
  }

  void onUse() {
    used = true;
  }

  /** A read-only transaction counts only from its first statement on. */
  boolean isInTransaction() {
    return hasOwnTransaction || !autoCommit && (!readOnly || used);
  }

  /** Whether its next statement would see the pool's own schema, as it is committed now. */
  boolean seesOnlyCommits() {
    return !changed && !hasOwnIsolation && !isInTransaction();
  }

  void take(Effect effect) {
    if (effect != Effect.NONE) {
      changed = true;
      hasTemporaryTable |= effect == Effect.TEMPORARY_TABLE;
      unprovable |= effect == Effect.UNPROVABLE;
      hasOwnTransaction = effect == Effect.BEGINS_TRANSACTION
          || hasOwnTransaction && effect != Effect.ENDS_TRANSACTION;
    }
  }

  /** Before a method of Connection, which may have its effect even if it throws. */
  void before(String method, Object[] args) {
    switch (method) {
      case "setCatalog":
      case "setSchema":
      case "setShardingKey":
      case "setShardingKeyIfValid":
      case "unwrap":
        take(Effect.CHANGES);
        break;
      case "setTransactionIsolation":
        hasOwnIsolation = true;
        changed |= args[0].equals(Connection.TRANSACTION_READ_UNCOMMITTED);
        break;
      default:
        break;
    }
  }

  /** After a method of Connection has returned. */
  void after(String method, Object[] args) {
    switch (method) {
      case "setAutoCommit":
        autoCommit = (Boolean) args[0];
        break;
      case "setReadOnly":
        readOnly = (Boolean) args[0];
        break;
      case "commit":
      case "rollback":
        hasOwnTransaction &= args != null || autoCommit;
        break;
      default:
        break;
    }
  }

  /** Makes up for the calls that were held back. */
  void applyTo(Connection fresh) throws SQLException {
    if (readOnly != firstReadOnly) {
      fresh.setReadOnly(readOnly);
    }
    if (autoCommit != fresh.getAutoCommit()) {
      fresh.setAutoCommit(autoCommit);
    }
  }

  /** Before the pool gets the connection back. Not every pool undoes what was done to it. */
  void report(Sessions sessions, Connection pooled) {
    if (changed || autoCommit != firstAutoCommit && !sessions.resetsAutoCommit) {
      sessions.doubt(pooled, !unprovable && !hasOwnTransaction
          && !(hasTemporaryTable && sessions.driver.kind.equals(Driver.MYSQL)));
    }
  }
}
