<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Illuminate\Database\Eloquent\Model;
use Illuminate\Support\Arr;
use Illuminate\Support\Facades\DB;
use Illuminate\Support\Str;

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
        return $name === ($declared ?? $this->settings['default'] ?? null)
            && self::place($this->settings, $name) !== [] && $this->isUnchanged($name);
    }

    /** The name of any connection that does not. A page may read each of them. */
    public function switchedConnection(): ?string
    {
        if (config('database.default') !== ($this->settings['default'] ?? null)) {
            return (string) config('database.default');
        }
        $names = self::names($this->settings['connections'] ?? []);
        return Arr::first($names, fn (string $name) => !$this->isUnchanged($name));
    }

    private function isUnchanged(string $name): bool
    {
        foreach (Arr::only(DB::getConnections(), [$name, "$name::read", "$name::write"]) as $open) {
            $configured = [$open->getConfig('prefix'), $open->getConfig('database')];
            if ([$open->getTablePrefix(), $open->getDatabaseName()] != $configured) {
                return false;
            }
        }
        return self::place(config('database'), $name) == self::place($this->settings, $name);
    }

    /**
     * @param array<string, mixed> $settings
     * @param string $name As Laravel takes it: shop, shop::write or shards.eu.
     * @return array<string, mixed>
     */
    private static function place(array $settings, string $name): array
    {
        return Arr::only((array) Arr::get($settings['connections'] ?? [], Str::before($name, '::')), self::PLACE);
    }

    /**
     * @param array<mixed> $connections
     * @return list<string> With those in groups, such as shards.eu.
     */
    private static function names(array $connections, string $group = ''): array
    {
        $names = [];
        foreach ($connections as $name => $each) {
            $isGroup = is_array($each) && !Arr::hasAny($each, ['driver', 'url']);
            array_push($names, "$group$name", ...($isGroup ? self::names($each, "$group$name.") : []));
        }
        return $names;
    }
}
