<?php

declare(strict_types=1);

namespace App;

use Illuminate\Database\Connection;
use Illuminate\Database\Connectors\ConnectionFactory;
use Illuminate\Database\Events\StatementPrepared;
use Illuminate\Database\SQLiteConnection;

/** The ways in which other packages extend a connection. */
class OtherConnection extends SQLiteConnection
{
    public static function install(string $how): void
    {
        $factory = fn ($app) => new class ($app) extends ConnectionFactory {
            protected function createConnection($driver, $connection, $database, $prefix = '', array $config = [])
            {
                return new OtherConnection($connection, $database, $prefix, $config);
            }
        };
        match ($how) {
            'resolver' => Connection::resolverFor('sqlite', fn (mixed ...$arguments) => new self(...$arguments)),
            'factory' => app()->singleton('db.factory', $factory),
            'listener' => app('events')->listen(
                fn (StatementPrepared $event) => $event->statement->setFetchMode(\PDO::FETCH_ASSOC),
            ),
            'inspector' => app('events')->listen(fn (StatementPrepared $event) => $event->statement->columnCount()),
        };
    }

    protected function run($query, $bindings, \Closure $callback)
    {
        return parent::run($query, $bindings, $callback);
    }
}
