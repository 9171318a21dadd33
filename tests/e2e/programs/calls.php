<?php

// calls.php APP: calls the package's core, without Laravel, as clients/test_libraries.py says on standard input.

declare(strict_types=1);

require "$argv[1]/vendor/autoload.php";

set_error_handler(fn (int $level, string $text) => error_reporting() & $level ? throw new ErrorException($text) : true);

$keysieve = new Keysieve\Client(
    getenv('URL'),
    getenv('TOKEN'),
    getenv('TIMEOUT_MS') / 1000,
    caFile: getenv('CA_FILE') ?: null,
    stateDir: getcwd(),
    onMisconfigured: getenv('LENIENT') ? fn (Exception $error) => error_log("handled: {$error->getMessage()}") : null,
);
$key = fn (string $word) => match (true) {
    $word === 'NULL' => null,
    $word === 'FLOAT' => 7.5,
    $word === 'BROKEN' => "\xff",
    preg_match('/^\d{1,9}$/', $word) === 1 => (int) $word,
    str_contains($word, '/') => array_map('urldecode', explode('/', $word)),
    default => urldecode($word),
};
while ($line = fgets(STDIN)) {
    [$method, $guard] = $words = explode(' ', rtrim($line, "\n"));
    $keys = array_map($key, array_slice($words, 2));
    try {
        $result = match ($method) {
            'check' => $keysieve->check($guard, $keys[0]),
            'checkMany' => $keysieve->checkMany($guard, $keys),
            'lookup', 'fresh' => $keysieve->lookup($guard, $keys[0], fn () => 'query', $method === 'fresh'),
            'lookupMany' => $keysieve->lookupMany($guard, $keys, fn ($rest) => array_map(fn () => 'query', $rest)),
        };
    } catch (Keysieve\ConfigurationException $error) {
        $result = "thrown: {$error->getMessage()}";
    }
    echo json_encode($result), "\n";
}
