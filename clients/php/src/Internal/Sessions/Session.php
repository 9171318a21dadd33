<?php

declare(strict_types=1);

namespace Keysieve\Internal\Sessions;

use Closure;
use Illuminate\Database\Connection;
use Illuminate\Database\Connectors\ConnectionFactory;
use PDO;

/**
 * A session with the database, open or not yet, in which nothing but plain SELECTs has run since
 * this object was made. So one proof of it goes on holding.
 *
 * Laravel lets a closure take the place of a connection's PDO, and calls it when the PDO is wanted.
 * A session sits there as such a closure. It lets Connection::select() through and stays. Any other
 * caller, such as a write, a transaction or getPdo(), gets the real PDO, which ends this object.
 * That works on a connection of any class, and leaves the resolvers to other packages.
 *
 * @internal
 */
final class Session
{
    private const KINDS = ['mysql' => 'mysql', 'mariadb' => 'mysql', 'pgsql' => 'postgres', 'sqlite' => 'sqlite'];
    /** A session without a proof of its own then gets out of the way of what must be a loop. */
    private const MOST_SELECTS = 100;

    /** A hash of the settings that opened it, if they alone decide where it leads. */
    public readonly ?string $settings;
    public bool $hasOutlivedRequest = false;
    public ?float $openedAt = null;
    public ?string $proof = null;
    public ?float $provenAt = null;
    private readonly bool $opensPersistent;
    private int $selects = 0;
    /** The closure may outlive the session: in a clone of the connection, or if called through getRawPdo(). */
    private bool $hasEnded = false;
    /** The connection in whose select() this object stands in for the PDO just now, and that property. */
    private ?Connection $connection = null;
    private string $property = 'pdo';

    /** @param Closure(self, string): \PDOStatement $prepare Takes over each SELECT. */
    private function __construct(
        private object $pdo,
        public readonly string $kind,
        private readonly Closure $prepare,
    ) {
        $config = $pdo instanceof Closure ? self::configOf($pdo) : null;
        $this->opensPersistent = !empty($config['options'][PDO::ATTR_PERSISTENT]);
        $this->settings = $config === null ? null : hash('sha256', json_encode(
            array_diff_key($config, ['password' => 0]),
            JSON_PARTIAL_OUTPUT_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE,
        ));
    }

    /** keysieve's name for the connection's database, if it has one. */
    public static function kindOf(Connection $connection): ?string
    {
        return self::KINDS[(string) $connection->getDriverName()] ?? null;
    }

    /**
     * The session in a connection's property, "pdo" or "readPdo". If there is none, one is begun. It
     * is not put in place if other code keeps the PDO, and so could change it unseen.
     *
     * @param Closure(self, string): \PDOStatement $prepare
     */
    public static function in(Connection $connection, string $property, Closure $prepare): ?self
    {
        $held = $property === 'pdo' ? $connection->getRawPdo() : $connection->getRawReadPdo();
        $owner = $held instanceof Closure ? (new \ReflectionFunction($held))->getClosureThis() : null;
        if ($owner instanceof self && !$owner->hasEnded) {
            return $owner;
        }
        if ($owner instanceof self) {
            self::put($connection, $property, $held = $owner->pdo());
            $owner = null;
        }
        if (!$held instanceof Closure && !$held instanceof PDO) {
            return null;
        }
        $session = new self($held, self::kindOf($connection), $prepare);
        // Its own holders are the connection, $held and the session.
        if ($held instanceof Closure || self::holders($held) - self::holders($alone = new \stdClass()) === 2) {
            $session->sitIn($connection, $property);
        }
        return $session;
    }

    /** Connects, if it has not yet. */
    public function pdo(): object
    {
        if ($this->pdo instanceof Closure) {
            $this->pdo = ($this->pdo)();
            $this->openedAt = microtime(true);
        }
        return $this->pdo;
    }

    /** If so, every persistent PDO with the same DSN and user is this same session, whoever holds it. */
    public function isPersistent(): bool
    {
        return $this->pdo instanceof PDO ? (bool) $this->pdo->getAttribute(PDO::ATTR_PERSISTENT)
            : $this->opensPersistent;
    }

    public function isInTransaction(): bool
    {
        return $this->pdo instanceof PDO && $this->pdo->inTransaction();
    }

    /** Connection::select() calls this as it would call PDO's. */
    public function prepare(string $sql): \PDOStatement|false
    {
        [$connection, $this->connection] = [$this->connection, null];
        $this->sitIn($connection, $this->property);
        if ((++$this->selects <= self::MOST_SELECTS || $this->proof !== null) && Sql::onlyReads($sql)) {
            return ($this->prepare)($this, $sql);
        }
        self::put($connection, $this->property, $this->end());
        return $this->pdo()->prepare($sql);
    }

    private function end(): object
    {
        $pdo = $this->pdo();
        $this->hasEnded = true;
        return $pdo;
    }

    private function sitIn(Connection $connection, string $property): void
    {
        self::put($connection, $property, $this->onWanted(...));
    }

    /** Laravel puts the result in the closure's place. */
    private function onWanted(): object
    {
        $calls = '';
        $getter = null;
        foreach (debug_backtrace(DEBUG_BACKTRACE_PROVIDE_OBJECT | DEBUG_BACKTRACE_IGNORE_ARGS, 12) as $frame) {
            if (($frame['object'] ?? null) instanceof Connection) {
                $getter ??= $frame;
                $calls .= ($frame['class'] === Connection::class ? ' ' : ' own:') . $frame['function'];
            }
        }
        // A subclass may wrap run(), but what touches the PDO must be Laravel's own code.
        $select = '/^( get(Read)?Pdo)+ getPdoForSelect \S*\{closure\S*( (own:)?run(QueryCallback)?)+ select\b/';
        if ($this->hasEnded || preg_match($select, $calls) !== 1 || $getter['object']->transactionLevel() > 0) {
            return $this->end();
        }
        $this->connection = $getter['object'];
        $this->property = $getter['function'] === 'getPdo' ? 'pdo' : 'readPdo';
        return $this;
    }

    /** setPdo() would forget an open transaction. */
    private static function put(Connection $connection, string $property, object $value): void
    {
        (fn () => $this->$property = $value)->call($connection);
    }

    /**
     * The closure knows where it leads. The connection's config does not, after a DB::reconnect().
     *
     * @return ?array<string, mixed> Null unless Laravel's own factory and connector open it.
     */
    private static function configOf(Closure $connect): ?array
    {
        $function = new \ReflectionFunction($connect);
        $config = $function->getStaticVariables()['config'] ?? null;
        $isStock = $function->getClosureScopeClass()?->name === ConnectionFactory::class && isset($config['driver'])
            && (new \ReflectionMethod($function->getClosureThis(), 'createConnector'))->class
                === ConnectionFactory::class
            && !app()->bound("db.connector.{$config['driver']}");
        return $isStock ? $config : null;
    }

    /** The object's reference count, plus a constant. PHP tells it in no other way. */
    private static function holders(object $object): int
    {
        ob_start();
        debug_zval_dump($object);
        return preg_match('/refcount\((\d+)\)/', (string) ob_get_clean(), $count) ? (int) $count[1] : 0;
    }
}
