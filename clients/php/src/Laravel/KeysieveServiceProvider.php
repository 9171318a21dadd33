<?php

declare(strict_types=1);

namespace Keysieve\Laravel;

use Illuminate\Routing\Middleware\SubstituteBindings;
use Illuminate\Routing\Router;
use Illuminate\Support\Facades\Log;
use Illuminate\Support\ServiceProvider;
use Keysieve\Client;

final class KeysieveServiceProvider extends ServiceProvider
{
    private const CONFIG = __DIR__ . '/../../config/keysieve.php';

    public function register(): void
    {
        $this->mergeConfigFrom(self::CONFIG, 'keysieve');
        $this->app->singleton(Client::class, fn () => new Client(
            url: (string) config('keysieve.url'),
            token: config('keysieve.token'),
            timeout: (float) config('keysieve.timeout'),
            caFile: config('keysieve.ca_file'),
            stateDir: storage_path('framework/cache'),
            log: fn (string $line) => Log::warning($line),
            // In production a changed token must not take the site down.
            onMisconfigured: config('app.debug') ? null : report(...),
            enabled: filter_var(config('keysieve.enabled'), FILTER_VALIDATE_BOOL),
        ));
    }

    public function boot(Router $router): void
    {
        $this->publishes([self::CONFIG => config_path('keysieve.php')], 'keysieve');
        $router->aliasMiddleware('keysieve', RejectAbsent::class);
        // Until a route has matched, the kernel may still replace the router's list.
        $router->matched(function () use ($router): void {
            $order = $router->middlewarePriority;
            if (!in_array(RejectAbsent::class, $order, true)) {
                $order = array_values(array_unique([...$order, SubstituteBindings::class]));
                array_splice($order, array_search(SubstituteBindings::class, $order, true), 0, RejectAbsent::class);
                $router->middlewarePriority = $order;
            }
        });
    }
}
