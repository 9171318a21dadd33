<?php

declare(strict_types=1);

namespace App;

use Closure;
use Illuminate\Http\Request;
use Illuminate\Support\Facades\DB;

/** What applications do before a page: switch to a tenant's database, or decode an id. */
class Prepare
{
    public function handle(Request $request, Closure $next): mixed
    {
        if ($request->has('tenant')) {
            self::switchTo($request->query('tenant'), $request->query('as'));
        }
        if ($request->route()?->hasParameter('encoded')) {
            $request->route()->setParameter('encoded', (string) ($request->route('encoded') - 1000));
        }
        return $next($request);
    }

    /** @param array<string, mixed> $settings */
    public static function connectUsing(string $name, array $settings): void
    {
        if (method_exists(app('db'), 'connectUsing')) {
            DB::connectUsing($name, $settings, true);
        } else {
            DB::extend($name, fn () => app('db.factory')->make($settings, $name));
            DB::purge($name);
        }
    }

    private static function switchTo(string $path, string $how): void
    {
        $tenant = ['driver' => 'sqlite', 'database' => $path];
        match ($how) {
            'shop', 'tenant' => config(["database.connections.$how" => $tenant, 'database.default' => $how]),
            'second', 'shards.eu' => config(["database.connections.$how" => $tenant]),
            'write-prefix' => DB::connection('second::write')->setTablePrefix('tenant_'),
            'replicas' => config(array_fill_keys(
                ['database.connections.shop.read', 'database.connections.shop.write'],
                $tenant,
            )),
            'using' => self::connectUsing('shop', $tenant),
            'temporary' => DB::unprepared("ATTACH '$path' AS o; CREATE TEMP TABLE coupons AS SELECT * FROM o.coupons"),
            'prefix' => DB::connection()->setTablePrefix('tenant_'),
            'name' => DB::connection()->setPdo(new \PDO("sqlite:$path"))->setDatabaseName($path),
        };
    }
}
