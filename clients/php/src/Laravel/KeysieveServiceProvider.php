<?php

declare(strict_types=1);

namespace Keysieve\Laravel;

use Illuminate\Contracts\Routing\UrlRoutable;
use Illuminate\Routing\Events\RouteMatched;
use Illuminate\Routing\Middleware\SubstituteBindings;
use Illuminate\Routing\Route;
use Illuminate\Routing\Router;
use Illuminate\Support\Facades\Log;
use Illuminate\Support\ServiceProvider;
use Keysieve\Client;
use Keysieve\Internal\HomeDatabase;

final class KeysieveServiceProvider extends ServiceProvider
{
    private const CONFIG = __DIR__ . '/../../config/keysieve.php';

    public function register(): void
    {
        $this->mergeConfigFrom(self::CONFIG, 'keysieve');
        $this->app->instance(HomeDatabase::class, new HomeDatabase(config('database', [])));
        $this->app->singleton(Client::class, self::client(...));
    }

    public function boot(Router $router): void
    {
        $this->publishes([self::CONFIG => config_path('keysieve.php')], 'keysieve');
        $router->aliasMiddleware('keysieve', RejectAbsent::class);
        // Until a route has matched, the kernel may still replace the router's list.
        $router->matched(fn (RouteMatched $event) => self::placeMiddleware($router, $event->route));
    }

    private static function client(): Client
    {
        $reporting = [
            'stateDir' => storage_path('framework/cache'),
            'log' => fn (string $line) => Log::warning($line),
            // In production a changed token must not take the site down.
            'onMisconfigured' => config('app.debug') ? null : report(...),
        ];
        $off = fn () => new Client(...$reporting, enabled: false);
        if (!filter_var(config('keysieve.enabled'), FILTER_VALIDATE_BOOL)) {
            return $off();
        }
        $given = array_filter([
            'url' => config('keysieve.url'),
            'token' => config('keysieve.token'),
            'timeout' => config('keysieve.timeout'),
            'caFile' => config('keysieve.ca_file'),
        ], filled(...));
        if (isset($given['timeout'])) {
            $given['timeout'] = is_numeric($given['timeout']) ? (float) $given['timeout'] : 0.0;
        }
        try {
            return new Client(...$reporting, ...$given);
        } catch (\InvalidArgumentException $error) {
            return tap($off(), fn (Client $client) => $client->daemon->misconfigured('settings', $error->getMessage()));
        }
    }

    /**
     * Ahead of the bindings, if the route has any. Otherwise it stays where it is listed, since
     * middleware before it may authorise the request or rewrite the key.
     */
    private static function placeMiddleware(Router $router, Route $route): void
    {
        $order = array_values(array_diff($router->middlewarePriority, [RejectAbsent::class]));
        if (
            array_filter($route->parameterNames(), $router->getBindingCallback(...))
            || $route->hasParameters() && $route->signatureParameters(UrlRoutable::class)
        ) {
            $order = array_values(array_unique([...$order, SubstituteBindings::class]));
            array_splice($order, array_search(SubstituteBindings::class, $order, true), 0, RejectAbsent::class);
        }
        $router->middlewarePriority = $order;
    }
}
