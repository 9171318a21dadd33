<?php

declare(strict_types=1);

namespace Keysieve\Laravel;

use Illuminate\Database\Connection;
use Illuminate\Database\Events\ConnectionEstablished;
use Illuminate\Foundation\Http\Events\RequestHandled;
use Illuminate\Routing\Middleware\SubstituteBindings;
use Illuminate\Routing\Router;
use Illuminate\Support\Facades\Log;
use Illuminate\Support\ServiceProvider;
use Keysieve\Client;
use Keysieve\Internal\CheckedBindings;
use Keysieve\Internal\Notes;
use Keysieve\Internal\Queries\Floods;
use Keysieve\Internal\Queries\QueryGuard;
use Keysieve\Internal\QueryRoutes;
use Keysieve\Internal\Sessions\AnnouncingFactory;
use Keysieve\Internal\Sessions\Connections;
use Keysieve\Internal\Sessions\Proofs;
use Keysieve\Internal\Sessions\Tables;
use Keysieve\Internal\Settings;

final class KeysieveServiceProvider extends ServiceProvider
{
    private const CONFIG = __DIR__ . '/../../config/keysieve.php';

    private ?Connections $connections = null;

    public function register(): void
    {
        $this->mergeConfigFrom(self::CONFIG, 'keysieve');
        $atStart = config('database', []);
        $this->app->singleton(Tables::class, fn () => new Tables($this->connections(), self::notes(), $atStart));
        $this->app->singleton(Client::class, self::client(...));
        $this->app->extend(SubstituteBindings::class, fn (object $bindings) => new CheckedBindings($bindings));

        $watch = function (Connection $connection): void {
            if (config('keysieve.enabled') !== false) {
                $this->connections()->watch($connection);
            }
        };
        if (class_exists(ConnectionEstablished::class)) {
            $this->app['events']->listen(ConnectionEstablished::class, fn (object $made) => $watch($made->connection));
        } else {
            $this->app->extend('db.factory', fn (object $factory) => new AnnouncingFactory($factory, $watch));
        }
    }

    public function boot(Router $router): void
    {
        if ($this->app->runningInConsole()) {
            $this->publishes([self::CONFIG => config_path('keysieve.php')], 'keysieve');
        }
        $router->aliasMiddleware('keysieve', RejectAbsent::class);
        $this->app['events']->listen(RequestHandled::class, function (RequestHandled $handled): void {
            if (class_exists(RejectAbsent::class, autoload: false)) {
                RejectAbsent::forbidCaching($handled);
            }
            // Under PHP-FPM no connection outlives its request.
            if (PHP_SAPI !== 'fpm-fcgi') {
                $this->connections?->endRequest();
            }
        });
    }

    /** The provider keeps them, since Octane forgets what a request has put into the container. */
    private function connections(): Connections
    {
        if ($this->connections === null) {
            $routes = new QueryRoutes(fn () => app(Client::class)->daemon);
            $notes = self::notes();
            $proofs = new Proofs($routes, $notes);
            try {
                $guard = Settings::isEnabled() && Settings::guardsQueries()
                    ? new QueryGuard($routes, $proofs, new Floods($notes, Settings::floodRate()), $notes) : null;
            } catch (\InvalidArgumentException $error) {
                $guard = null;
            }
            // Before the report, which may use the database.
            $this->connections = new Connections($routes, $proofs, $guard);
            if (isset($error)) {
                $tell = fn () => $routes->daemon()->misconfigured('settings', $error->getMessage());
                rescue($tell, self::report(...), report: false);
            }
        }
        return $this->connections;
    }

    /** Commands and the web server often run as different users, who cannot write each other's files. */
    private static function notes(): Notes
    {
        return new Notes(storage_path('framework/cache/keysieve-' . PHP_SAPI));
    }

    /** A log that cannot be written must not fail the request. */
    private static function report(\Throwable $error): void
    {
        rescue(fn () => report($error), report: false);
    }

    private static function client(): Client
    {
        $reporting = [
            'stateDir' => storage_path('framework/cache'),
            'log' => fn (string $line) => rescue(fn () => Log::warning($line), report: false),
            // In production a changed token must not take the site down.
            'onMisconfigured' => config('app.debug') ? null : self::report(...),
        ];
        $off = fn () => new Client(...$reporting, enabled: false);
        try {
            if (!Settings::isEnabled()) {
                return $off();
            }
            Settings::isFresh();  // A bad value is reported here, and not thrown by a binding.
            $holds = fn (string $guard) => app(Tables::class)->holdsForAnyQuery($guard);
            return new Client(...$reporting, ...Settings::ofClient(), holds: $holds);
        } catch (\InvalidArgumentException | \TypeError $error) {
            return tap($off(), fn (Client $client) => $client->daemon->misconfigured('settings', $error->getMessage()));
        }
    }
}
