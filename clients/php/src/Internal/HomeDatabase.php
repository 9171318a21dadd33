<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Illuminate\Database\Eloquent\Model;
use Illuminate\Support\Arr;
use Illuminate\Support\Facades\DB;

/**
 * The database settings that the application started with. keysieve follows that database, so its
 * answers say nothing of a tenant's to which a request has switched.
 *
 * @internal
 */
final class HomeDatabase
{
    private const PLACE = [
        'url', 'host', 'port', 'unix_socket', 'read', 'write', 'database', 'prefix', 'schema', 'search_path',
    ];

    /** @param array<string, mixed> $settings Those of config/database.php. */
    public function __construct(private readonly array $settings)
    {
    }

    /** Whether the model's connection still leads where it did. */
    public function isInUseBy(Model $model): bool
    {
        $declared = (new \ReflectionClass($model))->getDefaultProperties()['connection'];
        $name = $model->getConnectionName() ?? config('database.default');
        return $name === ($declared ?? $this->settings['default'] ?? null) && $this->isUnchanged($name);
    }

    /** Whether every connection does, for a page that may read any of them. */
    public function isInUse(): bool
    {
        $names = array_keys($this->settings['connections'] ?? []);
        return config('database.default') === ($this->settings['default'] ?? null)
            && array_filter($names, $this->isUnchanged(...)) === $names;
    }

    private function isUnchanged(string $name): bool
    {
        $place = fn (?array $connection) => Arr::only($connection ?? [], self::PLACE);
        $open = DB::getConnections()[$name] ?? null;
        return $place(config("database.connections.$name")) == $place($this->settings['connections'][$name] ?? null)
            && $open?->getTablePrefix() == $open?->getConfig('prefix')
            && $open?->getDatabaseName() == $open?->getConfig('database');
    }
}
