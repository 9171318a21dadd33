<?php

// A Laravel application in one file. /coupons/{id} reads the table, and /guarded/{id} does so behind the
// example middleware. The environment gives DATABASE_URL, KEYSIEVE_PORT and KEYSIEVE_TOKEN.

declare(strict_types=1);

use App\Http\Middleware\RejectAbsent;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\Application;
use Illuminate\Foundation\Exceptions\Handler;
use Illuminate\Foundation\Http\Kernel;
use Illuminate\Http\Request;

require 'Illuminate/autoload.php';
require __DIR__ . '/../../../examples/laravel/RejectAbsent.php';

$app = new Application(sys_get_temp_dir());
$app->instance('env', 'production');
$app->instance('config', new Illuminate\Config\Repository([
    'database' => ['default' => 'shop', 'connections' => ['shop' => [
        'url' => getenv('DATABASE_URL'),
        'options' => [PDO::ATTR_PERSISTENT => true],
    ]]],
    'logging' => ['default' => 'log', 'channels' => ['log' => ['driver' => 'errorlog']]],
    'services' => ['keysieve' => [
        'host' => '127.0.0.1',
        'port' => getenv('KEYSIEVE_PORT'),
        'token' => getenv('KEYSIEVE_TOKEN'),
    ]],
    'view' => ['paths' => [], 'compiled' => sys_get_temp_dir()],
]));
$app->singleton(ExceptionHandler::class, Handler::class);
Illuminate\Support\Facades\Facade::setFacadeApplication($app);
$app->register(Illuminate\Database\DatabaseServiceProvider::class);
$app->register(Illuminate\Filesystem\FilesystemServiceProvider::class);
$app->register(Illuminate\View\ViewServiceProvider::class);
$app->bootstrapWith([Illuminate\Foundation\Bootstrap\BootProviders::class]);

$show = function (string $id) use ($app) {
    $row = $app['db']->table('coupons')->find($id);
    return response()->json(['table' => $row], $row ? 200 : 404);
};
$app['router']->any('/coupons/{id}', $show);
$app['router']->any('/guarded/{id}', $show)->middleware(RejectAbsent::class . ':coupon,id');

$app->make(Kernel::class)->handle(Request::capture())->send();
