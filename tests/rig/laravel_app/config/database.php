<?php

declare(strict_types=1);

return [
    'default' => 'shop',
    'connections' => ['shop' => [
        'url' => env('DATABASE_URL'),
        'charset' => str_starts_with(env('DATABASE_URL', ''), 'mysql') ? 'utf8mb4' : 'utf8',
        'timezone' => env('DATABASE_TIMEZONE'),
        'options' => [PDO::ATTR_PERSISTENT => env('DATABASE_PERSISTENT', false)],
    ], 'second' => ['url' => env('DATABASE_URL')], 'unused.v1' => ['database' => 'none'],
        'shards' => ['eu' => ['url' => env('DATABASE_URL')]]],
];
