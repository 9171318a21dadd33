<?php

declare(strict_types=1);

return [
    // "http://HOST:PORT", "https://HOST:PORT" or "unix:PATH". Several nodes have commas between them.
    'url' => env('KEYSIEVE_URL', 'http://127.0.0.1:8080'),
    'token' => env('KEYSIEVE_TOKEN'),
    'ca_file' => env('KEYSIEVE_CA_FILE'),

    // Seconds to wait for keysieve before the application's own query runs.
    'timeout' => env('KEYSIEVE_TIMEOUT', 0.25),

    // Whether web requests ask keysieve about a SELECT that is flooded with absent keys.
    'queries' => env('KEYSIEVE_QUERIES', true),

    // A SELECT is flooded when it finds nothing this many times a second, and in most of its runs.
    'flood_rate' => env('KEYSIEVE_FLOOD_RATE', 20),

    // Whether a bound model has every update that was committed before the request.
    'fresh' => env('KEYSIEVE_FRESH', true),

    // While this is false, keysieve is never asked. Tests use another database than keysieve does.
    'enabled' => env('KEYSIEVE_ENABLED', env('APP_ENV') !== 'testing'),
];
