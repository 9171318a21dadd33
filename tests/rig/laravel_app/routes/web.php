<?php

declare(strict_types=1);

use App\ActiveCoupon;
use App\AttributedCoupon;
use App\BoundCoupon;
use App\Coupon;
use App\CouponPage;
use App\FamilyCoupon;
use App\FilteredCoupon;
use App\MockDatabase;
use App\Prepare;
use App\PrimaryCoupon;
use App\ScopedCoupon;
use App\ShardCoupon;
use App\UseLogs;
use Illuminate\Contracts\Support\Jsonable;
use Illuminate\Database\Eloquent\Model;
use Illuminate\Support\Facades\Route;

$page = fn (?Jsonable $coupon) => $coupon?->toJson(JSON_INVALID_UTF8_SUBSTITUTE) ?? abort(404);

Route::any('/coupons/{coupon}', fn (Coupon $coupon) => $page($coupon));
Route::any('/checked/{coupon}', fn (Coupon $coupon) => $page($coupon))->middleware('keysieve:coupon');
Route::any('/bound/{coupon}', fn (BoundCoupon $coupon) => $page($coupon));

Route::get('/query', fn () => $page(Coupon::find(request()->input('id'))))->middleware('keysieve:coupon,?id');
Route::get('/shops/{shop}', fn (string $shop) => $page(Coupon::whereShop($shop)->whereCode(request('c'))->first()))
    ->middleware('keysieve:by_shop,shop,?c');
Route::get('/mistyped/{coupon}', fn (Coupon $coupon) => $page($coupon))->middleware('keysieve:cuopon,coupon');
Route::get('/misnamed/{coupon}', fn (Coupon $coupon) => $page($coupon))->middleware('keysieve:coupon,id');
Route::get('/encoded/{encoded}', fn (string $id) => $page(Coupon::find($id)))
    ->middleware([Prepare::class, 'keysieve:coupon,encoded']);
Route::get('/under/{shop}/{encoded}', fn (Coupon $shop, string $id) => $page(Coupon::find($id)))
    ->middleware([Prepare::class, 'keysieve:coupon,encoded']);
Route::bind('locale', fn (string $locale) => strtolower($locale));
Route::get('/in/{locale}/{encoded}', fn (string $locale, string $id) => $page(Coupon::find($id)))
    ->middleware([Prepare::class, 'keysieve:coupon,encoded']);
Route::get('/titled/{my_coupon}/{title?}', fn (Coupon $myCoupon) => $page($myCoupon))
    ->middleware('keysieve:coupon, my_coupon');
Route::get('/own/{coupon}/{title?}', CouponPage::class);
Route::middleware('keysieve:coupon,shop')->group(function () use ($page): void {
    Route::get('/both/{shop}/{encoded}', fn (Coupon $shop, string $id) => $page(Coupon::find($id)))
        ->middleware([Prepare::class, 'keysieve:coupon,encoded']);
    Route::get('/without/{shop}', fn (Coupon $shop) => $page($shop))->withoutMiddleware('keysieve:coupon,shop');
});
Route::get('/shops/{shop:shop}/first/{code}', fn (Coupon $shop, string $code) => $page($shop))
    ->middleware('keysieve:by_shop,shop,code');
Route::get('/shops/{shop}/last/{coupon:code}', fn (string $shop, Coupon $coupon) => $page($coupon))
    ->middleware('keysieve:by_shop,shop,coupon');
Route::get('/second/{id}', fn (string $id) => $page(Coupon::on('second')->find($id)))->middleware('keysieve:coupon,id');
Route::get('/primary/{coupon}', fn (PrimaryCoupon $coupon) => $page($coupon));
Route::get('/primary-checked/{id}', fn (string $id) => $page(PrimaryCoupon::find($id)))
    ->middleware('keysieve:coupon,id');
Route::get('/shard/{coupon}', fn (ShardCoupon $coupon) => $page($coupon));
Route::get('/shard-checked/{id}', fn (string $id) => $page(ShardCoupon::find($id)))->middleware('keysieve:coupon,id');
Route::model('named', Coupon::class);
Route::get('/explicit/{named}', fn ($coupon) => $page($coupon))->middleware('keysieve:coupon,named');
Route::get('/tokens/{coupon:token}', fn (BoundCoupon $coupon) => $coupon->id);
Route::get('/moved/{coupon}', fn (Coupon $coupon) => $page($coupon))->middleware('keysieve:coupon')
    ->missing(fn () => response('gone', 410));
Route::get('/trash/{coupon}', fn (BoundCoupon $coupon) => $page($coupon))->middleware('keysieve:coupon')->withTrashed();

Route::model('fallback', Coupon::class, fn () => Coupon::find(8));
Route::get('/fallback/{fallback}', fn ($coupon) => $page($coupon))->middleware('keysieve:coupon,fallback');
Route::get('/plain-explicit/{named}', fn ($coupon) => $page($coupon));
Route::get('/logged/{id}', fn (string $id) => $page(Coupon::find($id)))
    ->middleware([UseLogs::class, 'keysieve:coupon,id']);

Route::get('/scoped/{coupon}', fn (ScopedCoupon $coupon) => $page($coupon));
Route::get('/filtered/{coupon}', fn (FilteredCoupon $coupon) => $page($coupon));
Route::get('/attributed/{coupon}', fn (AttributedCoupon $coupon) => $page($coupon));
Route::get('/codes/{coupon:code}', fn (BoundCoupon $coupon) => $page($coupon));
Route::get('/active/{coupon}', fn (ActiveCoupon $coupon) => $page($coupon));
Route::get('/family/{coupon}', fn (FamilyCoupon $coupon) => $page($coupon));

$state = function (Model $coupon): array {
    $values = array_map(fn ($value) => is_resource($value) ? stream_get_contents($value) : $value, [
        ...$coupon->getAttributes(),
        'casts' => $coupon->only('rules', 'active', 'amount', 'ends_at', 'created_at'),
        'model' => [$coupon->exists, $coupon->isDirty(), $coupon->getConnectionName()],
    ]);
    return array_map(fn ($value) => mb_convert_encoding(serialize($value), 'UTF-8', 'ISO-8859-1'), $values);
};
Route::get('/state/found/{id}', fn (string $id) => $state(Coupon::find($id)));
Route::get('/state/bound/{coupon}', fn (BoundCoupon $coupon) => $state($coupon));

Route::get('/mocked/{id}', fn () => 'page')->middleware([MockDatabase::class, 'keysieve:coupon,id']);

Route::get('/facade', function () {
    $query = fn (array $ids) => array_map(fn ($id) => Coupon::find($id)?->only('id'), $ids);
    return [
        Keysieve::check('coupon', 7),
        Keysieve::checkMany('coupon', [7, 999]),
        Keysieve::lookup('coupon', 7, fn ($id) => $query([$id])[0])['id'],
        array_map(fn ($row) => $row['id'] ?? null, Keysieve::lookupMany('coupon', [999, 8], $query)),
    ];
});
