<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Closure;

/**
 * The daemon's routes about SQL and sessions. Each gives null if no answer came.
 *
 * @internal
 */
final class QueryRoutes
{
    private ?Daemon $daemon = null;

    /** @param Closure(): Daemon $connect Most requests never call it. */
    public function __construct(private readonly Closure $connect)
    {
    }

    public function daemon(): Daemon
    {
        return $this->daemon ??= ($this->connect)();
    }

    /** The statement that proves a session of "mysql", "postgres" or "sqlite". */
    public function sessionSql(string $kind): ?string
    {
        return $this->ask("/v1/query/session/$kind", null, 'sql', 'string')['sql'] ?? null;
    }

    /**
     * @param list<mixed> $params
     * @return ?array{absent: bool, pause?: mixed}
     */
    public function query(string $session, string $sql, array $params): ?array
    {
        return $this->ask('/v1/query', compact('session', 'sql', 'params'), 'absent', 'bool');
    }

    /**
     * @param ?string $table Null for the guard's own name for it.
     * @return ?array{same: bool, reason?: mixed, replica?: mixed, table?: mixed}
     */
    public function tables(string $session, string $guard, ?string $table): ?array
    {
        $request = compact('session', 'guard') + ($table === null ? [] : compact('table'));
        return $this->ask('/v1/query/tables', $request, 'same', 'bool');
    }

    /**
     * @param ?array<string, mixed> $request
     * @return ?array<mixed> A reply whose `$field` has that type.
     */
    private function ask(string $path, ?array $request, string $field, string $type): ?array
    {
        $daemon = $this->daemon();
        $guard = $request['guard'] ?? null;
        return !$daemon->enabled ? null : $daemon->nodes->ask(
            $path,
            $request,
            Nodes::now() + $daemon->timeout,
            fn (array $reply) => get_debug_type($reply[$field] ?? null) === $type,
            // A visitor's value, or one guard's wrong name, must not turn all protection off.
            fn (string $node, int $status, string $cause) => $daemon->onFailure($node, $path, $guard, $status, $cause)
                && $status !== 400 && $status !== 413,
            forgiving: true,
        )[0] ?? null;
    }
}
