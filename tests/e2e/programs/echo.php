<?php

// Answers with the key that Laravel reads from /p/{key} or /item?item_id=, or that plain PHP does if PLAIN is set.

declare(strict_types=1);

use Illuminate\Container\Container;
use Illuminate\Events\Dispatcher;
use Illuminate\Foundation\Http\Middleware\TrimStrings;
use Illuminate\Http\Request;
use Illuminate\Routing\CallableDispatcher;
use Illuminate\Routing\Contracts;
use Illuminate\Routing\Router;

require 'Illuminate/autoload.php';

$text = fn ($value) => is_array($value) ? (string) reset($value) : (string) $value;
if (getenv('PLAIN')) {
    $path = urldecode(parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH));
    exit(str_starts_with($path, '/p/') ? substr($path, 3) : $text($_GET['item_id'] ?? ''));
}
$request = Request::capture();
$container = new Container();
$container->bind(Contracts\CallableDispatcher::class, fn () => new CallableDispatcher($container));
$router = new Router(new Dispatcher(), $container);
$router->get('/p/{key}', fn ($key) => $key);
$router->get('/item', fn () => $text($request->input('item_id')));
$router->fallback(fn () => '');
(new TrimStrings())->handle($request, $router->dispatch(...))->send();
