<?php

declare(strict_types=1);

namespace Keysieve\Internal\Sessions;

use Closure;
use Illuminate\Database\Connection;
use Illuminate\Database\Connectors\ConnectionFactory;

/**
 * Tells of each new connection, for the versions of Laravel that have no event for it. The factory
 * that makes it may be another package's.
 *
 * @internal
 */
final class AnnouncingFactory extends ConnectionFactory
{
    /** @param Closure(Connection): void $announce */
    public function __construct(private readonly object $factory, private readonly Closure $announce)
    {
    }

    public function make(array $config, $name = null): mixed
    {
        $connection = $this->factory->make($config, $name);
        if ($connection instanceof Connection) {
            ($this->announce)($connection);
        }
        return $connection;
    }

    public function createConnector(array $config): mixed
    {
        return $this->factory->createConnector($config);
    }

    /** @param list<mixed> $arguments */
    public function __call(string $method, array $arguments): mixed
    {
        return $this->factory->$method(...$arguments);
    }
}
