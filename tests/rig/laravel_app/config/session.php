<?php

declare(strict_types=1);

// As in a new application of each version.
return [
    'driver' => env('SESSION_DRIVER', (int) app()->version() >= 11 ? 'database' : 'file'),
    'lifetime' => 120,
    'expire_on_close' => false,
    'encrypt' => false,
    'files' => storage_path('framework/sessions'),
    'connection' => null,
    'table' => 'sessions',
    'lottery' => [2, 100],
    'cookie' => 'laravel_session',
    'path' => '/',
    'domain' => null,
    'secure' => null,
];
