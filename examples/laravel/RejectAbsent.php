<?php

declare(strict_types=1);

namespace App\Http\Middleware;

use Closure;
use Illuminate\Http\Request;
use Redis;
use RedisException;

/**
 * Answers 404 for an id that surely does not exist. In any doubt, the request goes on.
 *
 *     Route::get('/coupons/{id}', ...)->middleware(RejectAbsent::class . ':coupon,id');
 */
final class RejectAbsent
{
    private const TIMEOUT_SECONDS = 0.1;

    public function handle(Request $request, Closure $next, string $guard, string $parameter): mixed
    {
        $key = $request->route()->originalParameter($parameter);
        if ($request->isMethodCacheable() && $key !== null && $this->isAbsent($guard, $key)) {
            return response()->json(['error' => "$guard not found"], 404);
        }
        return $next($request);
    }

    private function isAbsent(string $guard, string $key): bool
    {
        $settings = config('services.keysieve');  // host, port and token
        $redis = new Redis();
        try {
            $timeout = self::TIMEOUT_SECONDS;
            $redis->pconnect($settings['host'], (int) $settings['port'], $timeout, 'keysieve', 0, $timeout);
            if (!empty($settings['token'])) {
                $redis->auth($settings['token']);
            }
            return $redis->rawCommand('BF.EXISTS', $guard, $key) === 0;
        } catch (RedisException $error) {
            // A reply that comes late must not be taken for the next request's.
            rescue(fn () => $redis->close(), report: false);
            report($error);
            return false;
        }
    }
}
