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

    /** The name of any connection that does not. A page may read each of them. */
    public function switchedConnection(): ?string
    {
        if (config('database.default') !== ($this->settings['default'] ?? null)) {
            return (string) config('database.default');
        }
        $names = array_map('strval', array_keys($this->settings['connections'] ?? []));
        return Arr::first($names, fn (string $name) => !$this->isUnchanged($name));
    }

    private function isUnchanged(string $name): bool
    {
        $place = fn (array $settings) => Arr::only($settings['connections'][$name] ?? [], self::PLACE);
        $open = DB::getConnections()[$name] ?? null;
        return $place(config('database')) == $place($this->settings)
            && $open?->getTablePrefix() == $open?->getConfig('prefix')
            && $open?->getDatabaseName() == $open?->getConfig('database');
    }
}
