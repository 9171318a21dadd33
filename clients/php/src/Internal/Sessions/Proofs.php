<?php

declare(strict_types=1);

namespace Keysieve\Internal\Sessions;

use Keysieve\Internal\Notes;
use Keysieve\Internal\QueryRoutes;
use PDO;

/**
 * A proof is the result of a statement of keysieve's. It tells keysieve which server, schema and
 * user a session has. New sessions with the same settings share one for a second, so that they need
 * not be opened.
 *
 * @internal
 */
final class Proofs
{
    private const SHARED_SECONDS = 1;
    private const RENEWAL_SECONDS = 0.75;
    /** How long a session keeps its own proof. Only the server can change it meanwhile. */
    private const OWN_SECONDS = 10;
    /** How long nothing is shared after the same settings gave two proofs, as behind a balancer. */
    private const DIFFERING_SECONDS = 10;
    /** The same, after a persistent session was changed. It lasts as long as its worker. */
    private const CHANGED_SECONDS = 86400;

    /** @var array<string, float> When this process saw each event, since a note may be lost. */
    private array $seenAt = [];

    public function __construct(private readonly QueryRoutes $routes, private readonly Notes $notes)
    {
    }

    /**
     * A proof that costs no statement. Shortly before a shared one ends, one caller gets null, to renew it.
     *
     * @throws \Exception If a persistent session cannot be opened.
     */
    public function known(Session $session): ?string
    {
        // Another name for a persistent session may have begun a transaction, or switched it.
        $isPersistent = $session->isPersistent();
        if ($isPersistent ? self::isInTransaction($session->pdo(), $session->kind) : $session->isInTransaction()) {
            return null;
        }
        $isSwitched = $isPersistent && ($this->seenAt['changed'] ?? 0) >= ($session->provenAt ?? 0);
        if (!$isSwitched && Notes::age($session->provenAt) < self::OWN_SECONDS) {
            return $session->proof;
        }
        $note = $this->mayShare($session) ? $this->notes->read('proof', $session->settings) : [];
        $age = Notes::age($note['at'] ?? null);
        $holds = $age < self::SHARED_SECONDS && Notes::age($note['differed']) > self::DIFFERING_SECONDS;
        $isDue = $holds && $age > self::RENEWAL_SECONDS
            && $this->notes->takeTurn("renew $session->settings", self::RENEWAL_SECONDS);
        return $holds && !$isDue ? $note['proof'] : null;
    }

    /** Whether the session's own proof would serve other requests too. */
    public function mayShare(Session $session): bool
    {
        $isNew = $session->openedAt === null || Notes::age($session->openedAt) < self::SHARED_SECONDS;
        return $session->settings !== null && $isNew && !($session->isPersistent() && $this->happened('changed'));
    }

    /**
     * Asks the database. Null if keysieve or the database gave no answer, or in a transaction.
     *
     * @throws \Exception If the session cannot be opened.
     */
    public function prove(Session $session): ?string
    {
        $sql = $this->routes->sessionSql($session->kind);
        $pdo = $sql === null ? null : $session->pdo();
        if (!$pdo instanceof PDO || self::isInTransaction($pdo, $session->kind)) {
            return null;
        }
        if ($session->kind === 'mysql' && $session->isPersistent() && $this->happened('hidden')) {
            return null;
        }
        $at = microtime(true);
        try {
            $proof = ($pdo->query($sql) ?: null)?->fetchAll(PDO::FETCH_COLUMN)[0] ?? null;
        } catch (\PDOException $error) {
            $line = "keysieve is not asked, since a session cannot be proven: {$error->getMessage()}";
            $this->routes->daemon()->warn('proof', $line);
            return null;
        }
        if (!is_string($proof)) {
            return null;
        }
        [$session->proof, $session->provenAt] = [$proof, $at];
        if ($this->mayShare($session)) {
            $last = $this->notes->read('proof', $session->settings);
            $differs = Notes::age($last['at'] ?? null) < self::DIFFERING_SECONDS && $last['proof'] !== $proof;
            $differed = $differs ? $at : $last['differed'] ?? null;
            $this->notes->write('proof', $session->settings, compact('proof', 'at', 'differed'));
        }
        return $proof;
    }

    /**
     * A persistent session was changed, so its settings no longer say where the next request's leads.
     *
     * @param bool $hidden Whether not even its own proof would show the change.
     */
    public function distrustPersistent(bool $hidden): void
    {
        foreach ($hidden ? ['changed', 'hidden'] : ['changed'] as $event) {
            $this->notes->write($event, '', ['at' => $this->seenAt[$event] = microtime(true)]);
        }
    }

    private function happened(string $event): bool
    {
        return Notes::age($this->seenAt[$event] ?? null) < self::CHANGED_SECONDS
            || Notes::age($this->notes->read($event, '')['at'] ?? null) < self::CHANGED_SECONDS;
    }

    /** PHP's SQLite driver does not know of a BEGIN in SQL. One of our own then fails. It takes no lock. */
    private static function isInTransaction(PDO $pdo, string $kind): bool
    {
        try {
            return $pdo->inTransaction()
                || $kind === 'sqlite' && (@$pdo->exec('BEGIN') === false || $pdo->exec('COMMIT') === false);
        } catch (\PDOException) {
            return true;
        }
    }
}
