<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Illuminate\Cache\FileStore;
use Illuminate\Cache\Repository;
use Illuminate\Database\Connection;
use Illuminate\Database\Eloquent\Model;

/**
 * What PDO makes of each column of a model's table. JSON does not tell: a string in it may be text,
 * bytes or a large integer. The database is asked once a minute.
 *
 * @internal
 */
final class ColumnKinds
{
    private const KEPT_SECONDS = 60;

    /** @return array<string, string> The kinds that Attributes knows, by column. */
    public static function of(Model $model): array
    {
        $connection = $model->getConnection();
        $table = $connection->getQueryGrammar()->wrapTable($model->getTable());
        // In files, because the application's cache may be the database.
        $cache = new Repository(new FileStore(app('files'), storage_path('framework/cache/keysieve')));
        $name = "{$connection->getName()} {$connection->getDatabaseName()} $table";
        return $cache->remember($name, self::KEPT_SECONDS, fn () => self::read($connection, $table));
    }

    /**
     * Whether keysieve takes the column's values in hex, while the application's query takes the bytes.
     *
     * @param array<string, string> $kinds
     */
    public static function isBinary(array $kinds, string $column): bool
    {
        $kind = array_change_key_case($kinds)[strtolower($column)] ?? null;
        return in_array($kind, ['bytes', 'a stream', 'either text or bytes'], true);
    }

    /** @throws \DomainException If the kinds do not say what this connection gives. */
    public static function requireUsual(Connection $connection): void
    {
        if (
            !preg_match('/^utf-?8/i', $connection->getConfig('charset') ?? 'utf8')
            || !empty($connection->getConfig('options')[\PDO::ATTR_STRINGIFY_FETCHES])
        ) {
            throw new \DomainException('the connection does not give UTF-8 and native numbers');
        }
    }

    /** @return array<string, string> */
    private static function read(Connection $connection, string $table): array
    {
        return match ($connection->getDriverName()) {
            'mysql', 'mariadb' => self::ofMysql($connection, $table),
            'pgsql' => self::ofPostgres($connection, $table),
            'sqlite' => self::ofSqlite($connection, $table),
            default => [],
        };
    }

    /** @return array<string, string> */
    private static function ofMysql(Connection $connection, string $table): array
    {
        // keysieve shows a TIMESTAMP in the server's time zone.
        $inZone = fn (string $time) => "CONVERT_TZ('$time', @@session.time_zone, @@global.time_zone) = '$time'";
        $sameZone = $connection->selectOne(
            "SELECT {$inZone('2026-01-15 12:00:00')} AND {$inZone('2026-07-15 12:00:00')} AS same"
        )->same;
        $kinds = [];
        foreach ($connection->select("SHOW FULL COLUMNS FROM $table") as $column) {
            $is = fn (string $pattern) => preg_match("/^($pattern)\\b/", $column->Type) === 1;
            $kinds[$column->Field] = match (true) {
                str_contains($column->Extra, 'INVISIBLE') => 'invisible',
                $is('.*zerofill') => 'zero-filled',
                $is('(tiny|small|medium|big)?int|bit') => 'integer',
                $is('float|double') => 'float',
                $is('timestamp') => $sameZone ? 'text' : 'in another time zone',
                $is('json') || $is('longtext') && $column->Collation === 'utf8mb4_bin' => 'json',  // As on MariaDB.
                $is('year') => 'year',
                $column->Collation !== null || $is('decimal|date|time|datetime|uuid|inet4|inet6') => 'text',
                default => 'bytes',
            };
        }
        return $kinds;
    }

    /** @return array<string, string> */
    private static function ofPostgres(Connection $connection, string $table): array
    {
        // keysieve shows a timestamptz in UTC.
        $inZone = fn (string $time) => "timestamptz '$time+00'::text = '$time+00'";
        $sameZone = $connection->selectOne(
            "SELECT {$inZone('2026-01-15 12:00:00')} AND {$inZone('2026-07-15 12:00:00')} AS same"
        )->same;
        $result = $connection->getReadPdo()->query("SELECT * FROM $table LIMIT 0");
        $kinds = [];
        for ($i = 0; $i < $result->columnCount(); ++$i) {
            $column = $result->getColumnMeta($i);
            $kinds[$column['name']] = match ($column['native_type']) {
                'int2', 'int4', 'int8', 'oid' => 'integer',
                'float4', 'float8' => PHP_VERSION_ID >= 80400 ? 'float' : 'float as text',
                'bool' => 'boolean',
                'json', 'jsonb' => 'json',
                'timestamptz' => $sameZone ? 'text' : 'in another time zone',
                'bytea' => 'a stream',
                default => 'text',
            };
        }
        return $kinds;
    }

    /** @return array<string, string> */
    private static function ofSqlite(Connection $connection, string $table): array
    {
        $kinds = [];
        foreach ($connection->select("PRAGMA table_xinfo($table)") as $column) {
            $has = fn (string $pattern) => preg_match("/$pattern/i", $column->type) === 1;
            $kinds[$column->name] = match (true) {
                $has('json') => 'json or number',
                $has('int') => 'integer',
                $has('char|clob|text') => 'text',
                $has('blob|^$') => 'either text or bytes',
                $has('real|floa|doub') => 'float',
                default => 'number or text',
            };
        }
        return $kinds;
    }
}
