<?php

declare(strict_types=1);

namespace Keysieve\Internal;

/**
 * Reads config/keysieve.php. An empty setting has its default.
 *
 * @internal
 */
final class Settings
{
    /** @throws \InvalidArgumentException */
    public static function isEnabled(): bool
    {
        return self::flag('enabled') ?? !app()->runningUnitTests();
    }

    /** @throws \InvalidArgumentException */
    public static function isFresh(): bool
    {
        return self::flag('fresh') ?? true;
    }

    /** @throws \InvalidArgumentException */
    public static function guardsQueries(): bool
    {
        // Octane's workers say that they are not in a console.
        return (self::flag('queries') ?? true) && !app()->runningInConsole();
    }

    /** @throws \InvalidArgumentException */
    public static function floodRate(): float
    {
        $rate = config('keysieve.flood_rate');
        return blank($rate) ? 20 : (is_numeric($rate) && $rate >= 0 ? (float) $rate
            : throw new \InvalidArgumentException("keysieve's setting flood_rate must be a number, 0 or more"));
    }

    /** @return array<string, mixed> Named arguments of Client's constructor. */
    public static function ofClient(): array
    {
        $given = array_filter([
            'url' => config('keysieve.url'),
            'token' => config('keysieve.token'),
            'timeout' => config('keysieve.timeout'),
            'caFile' => config('keysieve.ca_file'),
        ], fn (mixed $value) => $value !== false && filled($value));
        if (isset($given['timeout'])) {
            $given['timeout'] = is_numeric($given['timeout']) ? (float) $given['timeout'] : 0.0;
        }
        return $given;
    }

    private static function flag(string $name): ?bool
    {
        $value = config("keysieve.$name");
        return blank($value) ? null : filter_var($value, FILTER_VALIDATE_BOOL, FILTER_NULL_ON_FAILURE)
            ?? throw new \InvalidArgumentException("keysieve's setting $name must be true or false");
    }
}
