<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Illuminate\Database\Eloquent\Model;
use Illuminate\Support\Arr;

/**
 * The database settings that the application started with. keysieve follows that database, so its
 * answers say nothing of a tenant's to which a request has switched.
 *
 * @internal
 */
final class HomeDatabase
{
    private const PLACE = ['url', 'host', 'port', 'unix_socket', 'database', 'prefix', 'schema', 'search_path'];

    /** @param array<string, mixed> $settings Those of config/database.php. */
    public function __construct(private readonly array $settings)
    {
    }

    /** Whether the model's connection, or else the default one, still leads where it did. */
    public function isInUse(?Model $model = null): bool
    {
        $declared = $model ? (new \ReflectionClass($model))->getDefaultProperties()['connection'] : null;
        $name = $model?->getConnectionName() ?? config('database.default');
        $place = fn (?array $connection) => Arr::only($connection ?? [], self::PLACE);
        return $name === ($declared ?? $this->settings['default'] ?? null)
            && $place(config("database.connections.$name")) == $place($this->settings['connections'][$name] ?? null);
    }
}
