<?php

// Handles a request for each line of steps on standard input, in one application, as Octane does.

declare(strict_types=1);

use Illuminate\Contracts\Http\Kernel;
use Illuminate\Http\Request;

$app = require __DIR__ . '/bootstrap/app.php';
$kernel = $app->make(Kernel::class);
while ($line = fgets(STDIN)) {
    $request = Request::create('/steps', 'POST', server: ['HTTP_ACCEPT' => 'application/json'], content: $line);
    $response = $kernel->handle($request);
    $kernel->terminate($request, $response);
    echo json_encode(json_decode($response->getContent())), "\n";
}
