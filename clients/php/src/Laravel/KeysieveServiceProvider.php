<?php

declare(strict_types=1);

namespace Keysieve\Laravel;

use Illuminate\Foundation\Http\Events\RequestHandled;
use Illuminate\Routing\Middleware\SubstituteBindings;
use Illuminate\Routing\Router;
use Illuminate\Support\Facades\Log;
use Illuminate\Support\ServiceProvider;
use Keysieve\Client;
use Keysieve\Internal\CheckedBindings;
use Keysieve\Internal\HomeDatabase;
use Keysieve\Internal\Settings;

final class KeysieveServiceProvider extends ServiceProvider
{
    private const CONFIG = __DIR__ . '/../../config/keysieve.php';

    public function register(): void
    {
        $this->mergeConfigFrom(self::CONFIG, 'keysieve');
        $this->app->instance(HomeDatabase::class, new HomeDatabase(config('database', [])));
        $this->app->singleton(Client::class, self::client(...));
        $this->app->extend(SubstituteBindings::class, fn (object $bindings) => new CheckedBindings($bindings));
    }

    public function boot(Router $router): void
    {
        $this->publishes([self::CONFIG => config_path('keysieve.php')], 'keysieve');
        $router->aliasMiddleware('keysieve', RejectAbsent::class);
        $this->app['events']->listen(RequestHandled::class, RejectAbsent::forbidCaching(...));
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
        try {
            if (!Settings::isEnabled()) {
                return $off();
            }
            Settings::isFresh();  // A bad value is reported here, and not thrown by a binding.
            return new Client(...$reporting, ...Settings::ofClient());
        } catch (\InvalidArgumentException | \TypeError $error) {
            return tap($off(), fn (Client $client) => $client->daemon->misconfigured('settings', $error->getMessage()));
        }
    }
}
