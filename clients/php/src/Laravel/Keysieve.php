<?php

declare(strict_types=1);

namespace Keysieve\Laravel;

use Illuminate\Support\Facades\Facade;
use Keysieve\Client;

/**
 * @method static bool check(string $guard, mixed $key)
 * @method static array checkMany(string $guard, array $keys)
 * @method static mixed lookup(string $guard, mixed $key, callable $query, bool $fresh = false)
 * @method static array lookupMany(string $guard, array $keys, callable $query, bool $fresh = false)
 *
 * @see Client
 */
final class Keysieve extends Facade
{
    protected static function getFacadeAccessor(): string
    {
        return Client::class;
    }
}
