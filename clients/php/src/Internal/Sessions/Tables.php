<?php

declare(strict_types=1);

namespace Keysieve\Internal\Sessions;

use Illuminate\Database\Connection;
use Illuminate\Database\Query\Builder;
use Illuminate\Support\Arr;
use Illuminate\Support\Str;
use Keysieve\ConfigurationException;
use Keysieve\Internal\Notes;

/**
 * Whether what a guard says of its table holds for the application's queries, going by the proofs
 * of their sessions.
 *
 * @internal
 */
final class Tables
{
    private const KEPT_SECONDS = 60;
    /** A guard that is still starting cannot tell. */
    private const DOUBT_SECONDS = 1;

    /** @param array<string, mixed> $atStart The settings of config/database.php. */
    public function __construct(
        private readonly Connections $connections,
        private readonly Notes $notes,
        private readonly array $atStart,
    ) {
    }

    public function holdsForQuery(string $guard, Builder $query): bool
    {
        $connection = $query->getConnection();
        if (!$connection instanceof Connection || !is_string($query->from)) {
            return false;
        }
        $table = str_replace(['`', '"'], '', $query->getGrammar()->wrapTable($query->from));
        return $this->holdsOn($connection, $guard, $table, (bool) $query->useWritePdo);
    }

    /**
     * For a query that we do not see. It may use the default connection, any that the request has
     * used, and any whose settings the request has changed. So each must have the guard's table, or
     * none of that name.
     */
    public function holdsForAnyQuery(string $guard): bool
    {
        if (!app()->bound('db')) {
            return true;
        }
        $now = config('database.connections', []);
        $changed = $now === ($this->atStart['connections'] ?? []) ? [] : array_filter(
            self::names($now),
            fn (string $name) => Arr::get($now, $name) !== Arr::get($this->atStart, "connections.$name"),
        );
        $names = [config('database.default'), ...array_keys(app('db')->getConnections()), ...$changed];
        foreach (array_unique(array_filter($names)) as $name) {
            try {
                $connection = app('db')->connection($name);
            } catch (\Exception $error) {
                return $this->refuse($guard, "the connection $name cannot be made: {$error->getMessage()}");
            }
            if (!$connection instanceof Connection || Session::kindOf($connection) === null) {
                continue;
            }
            if ((string) $connection->getTablePrefix() !== $this->prefixAtStart((string) $name)) {
                return $this->refuse($guard, "the connection $name has been given another table prefix");
            }
            if (!$this->holdsOn($connection, $guard, null, false)) {
                return false;
            }
        }
        return true;
    }

    /** @param ?string $table Null for the guard's own name, which may then also name no table at all. */
    private function holdsOn(Connection $connection, string $guard, ?string $table, bool $forWrites): bool
    {
        $name = $connection->getName();
        try {
            $session = $this->connections->session($connection, $forWrites);
            $verdict = $session === null ? null : $this->verdict($session, $guard, $table);
        } catch (ConfigurationException $error) {
            throw $error;
        } catch (\Exception $error) {
            return $this->refuse($guard, "the connection $name cannot be opened: {$error->getMessage()}");
        }
        if ($verdict === null || $verdict['holds']) {
            return $verdict !== null;
        }
        // A replica that is as its settings made it has the tables of the primary beside it.
        if ($verdict['replica'] && !$forWrites && $session->settings !== null && $connection->getRawReadPdo()) {
            return $this->holdsOn($connection, $guard, $table, true);
        }
        return $this->refuse($guard, "the connection $name leads to another database or table: {$verdict['reason']}");
    }

    /** @return ?array{holds: bool, replica: bool, reason: string} */
    private function verdict(Session $session, string $guard, ?string $table): ?array
    {
        $proofs = $this->connections->proofs;
        $proof = $proofs->known($session) ?? $proofs->prove($session);
        if ($proof === null) {
            return null;
        }
        $name = serialize([$proof, $guard, $table, config('keysieve.url')]);
        $note = $this->notes->read('table', $name);
        if ($note !== [] && Notes::age($note['at']) < ($note['holds'] ? self::KEPT_SECONDS : self::DOUBT_SECONDS)) {
            return $note;
        }
        $reply = $this->connections->routes->tables($proof, $guard, $table);
        if ($reply === null) {
            return null;
        }
        $note = [
            'at' => microtime(true),
            'holds' => $reply['same'] || $table === null && self::lacks($session, $reply['table'] ?? null),
            'replica' => ($reply['replica'] ?? false) === true,
            'reason' => is_string($reply['reason'] ?? null) ? $reply['reason'] : '',
        ];
        $this->notes->write('table', $name, $note);
        return $note;
    }

    /** Whether the session is of a database that has nothing to do with the guard. */
    private static function lacks(Session $session, mixed $table): bool
    {
        if (!is_string($table) || !preg_match('/^\w+$/D', $table)) {
            return false;
        }
        $quote = $session->kind === 'mysql' ? '`' : '"';
        try {
            $session->pdo()->query("SELECT 1 FROM $quote$table$quote LIMIT 0");
            return false;
        } catch (\PDOException $error) {
            return in_array($error->getCode(), ['42S02', '42P01'], true)
                || str_contains($error->getMessage(), 'no such table');
        }
    }

    private function refuse(string $guard, string $cause): bool
    {
        $this->connections->routes->daemon()->warn("database $guard", "keysieve's guard $guard is not used: $cause");
        return false;
    }

    /** For a connection that was added later, that of the default one. */
    private function prefixAtStart(string $name): string
    {
        $settings = Arr::get($this->atStart, 'connections.' . Str::before($name, '::'))
            ?? Arr::get($this->atStart, 'connections.' . ($this->atStart['default'] ?? ''));
        return (string) ($settings['prefix'] ?? '');
    }

    /**
     * @param array<mixed> $connections
     * @return list<string> With those in groups, such as shards.eu.
     */
    private static function names(array $connections, string $group = ''): array
    {
        $names = [];
        foreach (array_filter($connections, 'is_array') as $name => $each) {
            $isGroup = !Arr::hasAny($each, ['driver', 'url']);
            array_push($names, ...($isGroup ? self::names($each, "$group$name.") : ["$group$name"]));
        }
        return $names;
    }
}
