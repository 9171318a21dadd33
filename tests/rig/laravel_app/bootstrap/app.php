<?php

declare(strict_types=1);

use Illuminate\Contracts;
use Illuminate\Foundation;

require 'Illuminate/autoload.php';
require __DIR__ . '/../vendor/autoload.php';

$app = new Foundation\Application(dirname(__DIR__));
$app->singleton(Contracts\Http\Kernel::class, App\Kernel::class);
$app->singleton(Contracts\Console\Kernel::class, Foundation\Console\Kernel::class);
$app->singleton(Contracts\Debug\ExceptionHandler::class, Foundation\Exceptions\Handler::class);
$app->booted(fn () => $app['router']->middleware('web')->group(base_path('routes/web.php')));
$app->booted(fn () => $app['router']->group([], base_path('routes/ungrouped.php')));
$app->booted(fn () => $app['router']->middleware('api')->group(base_path('routes/api.php')));
if (getenv('OTHER_PACKAGE')) {
    $app->booting(fn () => App\OtherConnection::install(getenv('OTHER_PACKAGE')));
}
if (getenv('OWN_BINDINGS')) {
    $app->bind(Illuminate\Routing\Middleware\SubstituteBindings::class, App\OwnBindings::class);
}
return $app;
