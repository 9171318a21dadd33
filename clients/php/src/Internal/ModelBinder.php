<?php

declare(strict_types=1);

namespace Keysieve\Internal;

use Illuminate\Database\Eloquent\Builder;
use Illuminate\Database\Eloquent\Model;
use Illuminate\Database\Query\Builder as Query;
use Illuminate\Database\QueryException;
use Keysieve\Client;
use Keysieve\Internal\Sessions\Tables;

/**
 * Answers a route binding's query from keysieve as far as the result is sure to be the same: by a
 * lookup, else by a check and the query, else by the query alone.
 *
 * @internal
 */
final class ModelBinder
{
    public function __construct(private readonly Client $keysieve, private readonly Tables $tables)
    {
    }

    /** @param array<string, string> $guards By column. */
    public function first(Builder $query, array $guards): ?Model
    {
        $scoped = $query->applyScopes();
        $sql = $scoped->getQuery();
        $test = self::hasCallbacks($scoped) ? null : self::keyTest($query->getModel(), $sql, $guards);
        $kinds = $test === null ? null : $this->kindsIfGuarded($query, $guards[$test[0]], $test[0]);
        if ($kinds === null) {
            return self::run($query);
        }
        [$column, $key] = $test;
        // A request that may write the model needs the row as the database has it.
        if (request()->isMethodCacheable() && self::isPlain($query->getModel(), $sql)) {
            return $this->lookUp($query, $scoped, $guards[$column], $column, $key, $kinds);
        }
        return $this->keysieve->daemon->check($guards[$column], [$key])[0] ? self::run($query) : null;
    }

    /** afterQuery() may drop a row or supply one, and beforeQuery() may change the query. */
    private static function hasCallbacks(Builder $query): bool
    {
        $after = fn () => get_object_vars($this)['afterQueryCallbacks'] ?? [];
        return $after->call($query) || $after->call($query->getQuery()) || $query->getQuery()->beforeQueryCallbacks;
    }

    /**
     * @return ?array<string, string> The kinds of the model's columns. Null if what keysieve says of
     *     a value in `$column` may not hold for the model's query.
     */
    private function kindsIfGuarded(Builder $query, string $guard, string $column): ?array
    {
        $daemon = $this->keysieve->daemon;
        $model = $query->getModel();
        if (!$daemon->enabled || !$this->tables->holdsForQuery($guard, $query->getQuery())) {
            return null;
        }
        try {
            $kinds = ColumnKinds::of($model);
            if (!ColumnKinds::isBinary($kinds, $column)) {
                return $kinds;
            }
            $cause = "its column $column is binary";
        } catch (\Exception $error) {
            $cause = "its columns cannot be read: {$error->getMessage()}";
        }
        $daemon->warn('model ' . $model::class, 'keysieve is not asked about ' . $model::class . ": $cause");
        return null;
    }

    /**
     * @param Builder $scoped The query with its global scopes, which may load relations and add casts.
     * @param array<string, string> $kinds
     */
    private function lookUp(
        Builder $query,
        Builder $scoped,
        string $guard,
        string $column,
        int|string $key,
        array $kinds,
    ): ?Model {
        $daemon = $this->keysieve->daemon;
        [$row] = $daemon->lookup($guard, [$key], Settings::isFresh(), $body);
        if (!is_array($row)) {
            return $row === true ? self::run($query) : null;
        }
        $model = $query->getModel();
        try {
            ColumnKinds::requireUsual($model->getConnection());
            $attributes = Attributes::fromReply($body, $kinds);
        } catch (\Exception $reason) {
            $line = "keysieve's guard $guard gave a row that is read again for " . $model::class;
            $daemon->warn("model $guard", "$line: {$reason->getMessage()}");
            return self::run($query);
        }
        if (method_exists($model, 'getDeletedAtColumn') && isset($attributes[$model->getDeletedAtColumn()])) {
            // A row that is not trashed may have the same value in another column than the primary key.
            return $column === $model->getKeyName() && count($scoped->getQuery()->wheres) > 1
                ? null : self::run($query);
        }
        return $scoped->eagerLoadRelations($scoped->hydrate([$attributes])->all())[0];
    }

    /**
     * @param array<string, string> $guards
     * @return ?array{string, int|string} A guarded column, and the value that any result has in it.
     */
    private static function keyTest(Model $model, Query $sql, array $guards): ?array
    {
        $joiners = array_column($sql->wheres, 'boolean');
        if ($sql->from !== $model->getTable() || $sql->unions || array_diff($joiners, ['and'])) {
            return null;
        }
        foreach ($sql->wheres as $where) {
            foreach (array_keys($guards) as $column) {
                if (
                    $where['type'] === 'Basic' && $where['operator'] === '=' && Daemon::canSend([$where['value']])
                    && in_array($where['column'], [$column, $model->qualifyColumn($column)], true)
                ) {
                    return [$column, $where['value']];
                }
            }
        }
        return null;
    }

    /** Whether the query has nothing but the test of the key, and perhaps that of soft deletes. */
    private static function isPlain(Model $model, Query $sql): bool
    {
        $plain = $sql->newQuery()->from($model->getTable());
        $first = $sql->wheres[0];
        if ($first['type'] === 'Basic') {
            $plain->where($first['column'], '=', $first['value']);
        }
        if (count($sql->wheres) > 1 && method_exists($model, 'getQualifiedDeletedAtColumn')) {
            $plain->whereNull($model->getQualifiedDeletedAtColumn());
        }
        return $plain->toSql() === $sql->toSql();
    }

    private static function run(Builder $query): ?Model
    {
        try {
            return $query->first();
        } catch (QueryException $error) {
            // Class 22 is a value that the column cannot hold, as "abc" for an integer on PostgreSQL.
            // The numbers are MySQL's, for text that the column's character set cannot hold.
            $malformed = str_starts_with((string) $error->getCode(), '22')
                || in_array($error->errorInfo[1] ?? null, [1267, 3854, 3988], true);
            return $malformed ? null : throw $error;
        }
    }
}
