<?php

declare(strict_types=1);

return [
    'default' => 'shop',
    'connections' => ['shop' => [
        'url' => env('DATABASE_URL'),
        'charset' => str_starts_with(env('DATABASE_URL', ''), 'mysql') ? 'utf8mb4' : 'utf8',
        'timezone' => env('DATABASE_TIMEZONE'),
        'options' => [PDO::ATTR_PERSISTENT => env('DATABASE_PERSISTENT', false)]
            + (env('COUNT_READS') ? [PDO::ATTR_STATEMENT_CLASS => [App\CountedStatement::class]] : []),
        // As in a new application's file.
        ...(str_starts_with(env('DATABASE_URL', ''), 'mysql') ? ['strict' => true] : []),
        ...(env('REPLICA_PORT') ? ['read' => ['port' => env('REPLICA_PORT')], 'write' => []] : []),
    ], 'second' => ['url' => env('DATABASE_URL')], 'unused.v1' => ['database' => 'none'],
        'logs' => ['driver' => 'sqlite', 'database' => ':memory:'],
        'shards' => ['eu' => ['url' => env('DATABASE_URL')]]],
];
