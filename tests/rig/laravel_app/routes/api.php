<?php

declare(strict_types=1);

use App\CountedStatement;
use App\Coupon;
use App\Steps;
use Illuminate\Support\Facades\Route;

Route::get('/version', fn () => ['major' => (int) app()->version()]);
Route::post('/redeem', fn () => Coupon::where('code', request()->json('code'))->firstOrFail());
Route::post('/steps', function () {
    CountedStatement::$reads = 0;
    $start = hrtime(true);
    $results = Steps::run(json_decode(request()->getContent(), true));
    return ['results' => $results, 'reads' => CountedStatement::$reads, 'seconds' => (hrtime(true) - $start) / 1e9];
});
