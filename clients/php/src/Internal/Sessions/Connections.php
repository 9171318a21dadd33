<?php

declare(strict_types=1);

namespace Keysieve\Internal\Sessions;

use Closure;
use Illuminate\Database\Connection;
use Keysieve\Internal\Queries\QueryGuard;
use Keysieve\Internal\QueryRoutes;
use PDO;

/**
 * Watches the application's connections, and begins their sessions.
 *
 * @internal
 */
final class Connections
{
    /** @var \WeakMap<Connection, bool> Whether a statement may have changed it in a way that no proof shows. */
    private \WeakMap $watched;
    private readonly Closure $prepare;

    /** @param ?QueryGuard $guard Null if queries are not guarded. */
    public function __construct(
        public readonly QueryRoutes $routes,
        public readonly Proofs $proofs,
        private readonly ?QueryGuard $guard,
    ) {
        $this->watched = new \WeakMap();
        $this->prepare = $guard === null
            ? static fn (Session $session, string $sql) => $session->pdo()->prepare($sql) : $guard->prepare(...);
    }

    /** To be called for each new connection, and again when one is reconnected. */
    public function watch(Connection $connection): void
    {
        if (Session::kindOf($connection) === null) {
            return;
        }
        if (!isset($this->watched[$connection])) {
            $this->watched[$connection] = false;
            $connection->beforeExecuting($this->beforeStatement(...));
        }
        $this->beginUnopened($connection);
    }

    /**
     * The session that a connection reads from, or writes to. Null if no proof of it would hold, as
     * in a transaction.
     */
    public function session(Connection $connection, bool $forWrites): ?Session
    {
        if ($connection->transactionLevel() > 0 || Session::kindOf($connection) === null) {
            return null;
        }
        $connection->getRawPdo() ?? $connection->reconnect();
        $this->watch($connection);
        $readsApart = !$forWrites && $connection->getRawReadPdo() !== null && !(fn () => $this->readOnWriteConnection
            || $this->recordsModified && $this->getConfig('sticky'))->call($connection);
        return $this->watched[$connection] ? null
            : Session::in($connection, $readsApart ? 'readPdo' : 'pdo', $this->prepare);
    }

    /**
     * Once a request has written, its queries just run, since a proof would cost what it saves. A
     * connection that outlives the request, as under Octane, is guarded again from here.
     */
    public function endRequest(): void
    {
        if ($this->guard === null) {
            return;
        }
        $this->guard->endRequest();
        foreach ($this->watched as $connection => $isSpoiled) {
            foreach ($isSpoiled || $connection->transactionLevel() > 0 ? [] : ['pdo', 'readPdo'] as $property) {
                if ($session = Session::in($connection, $property, $this->prepare)) {
                    $session->hasOutlivedRequest = true;
                }
            }
        }
    }

    private function beforeStatement(mixed $sql, mixed $bindings, Connection $connection): void
    {
        $this->beginUnopened($connection);
        if (Sql::maySwitch((string) $sql)) {
            if (Session::kindOf($connection) === 'mysql' && Sql::mayHideChange((string) $sql)) {
                $this->watched[$connection] = true;
            }
            if (!empty($connection->getConfig('options')[PDO::ATTR_PERSISTENT])) {
                $this->proofs->distrustPersistent(Sql::mayHideChange((string) $sql));
            }
        }
    }

    private function beginUnopened(Connection $connection): void
    {
        $held = ['pdo' => $connection->getRawPdo(), 'readPdo' => $connection->getRawReadPdo()];
        if (!$held['pdo'] instanceof PDO && !$held['readPdo'] instanceof PDO) {
            $this->watched[$connection] = false;  // Whatever was changed has been closed.
        }
        foreach ($this->guard === null ? [] : $held as $property => $each) {
            if ($each instanceof Closure) {
                Session::in($connection, $property, $this->prepare);
            }
        }
    }
}
