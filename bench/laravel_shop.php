<?php

// The routes of the Laravel shop. It caches rows in Redis. With BLOOM, it has a filter and caches nulls too.

declare(strict_types=1);

use App\Coupon;
use Illuminate\Support\Facades\Route;

$find = function (string $column, string $key): array {
    $redis = new Redis();
    $redis->pconnect('127.0.0.1', (int) getenv('REDIS_PORT'));
    abort_if(getenv('BLOOM') && !$redis->rawCommand('BF.EXISTS', "bloom:$column", $key), 404);
    $json = $redis->get("$column:$key");
    if ($json === false) {
        $json = Coupon::where($column, $key)->first()?->toJson() ?? '';
        if ($json !== '' || getenv('BLOOM')) {
            $redis->setex("$column:$key", 3600, $json);
        }
    }
    return json_decode($json, true) ?? abort(404);
};

Route::get('/coupons/{id}', fn (string $id) => view()->file(base_path('coupon.blade.php'), $find('id', $id)));
Route::post('/redeem', fn () => $find('code', request()->input('code')))->withoutMiddleware('web');
