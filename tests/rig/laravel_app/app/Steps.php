<?php

declare(strict_types=1);

namespace App;

use Illuminate\Database\Eloquent\ModelNotFoundException;
use Illuminate\Database\QueryException;
use Illuminate\Support\Facades\DB;
use Illuminate\Support\Facades\Validator;
use Illuminate\Support\Str;
use Keysieve\Laravel\Keysieve;

/** What a test can have a request do. The tenant's database, or on PostgreSQL its schema, is `other`. */
class Steps
{
    /**
     * @param list<list<mixed>> $steps Each is a name and its arguments.
     * @return list<mixed> The results of those that have one.
     */
    public static function run(array $steps): array
    {
        $results = [];
        foreach ($steps as $arguments) {
            $name = array_shift($arguments);
            try {
                $results[] = self::read($name, ...$arguments) ?? self::act($name, ...$arguments);
            } catch (ModelNotFoundException | QueryException $error) {
                $results[] = [class_basename($error)];
            }
        }
        return array_merge(...array_filter($results));
    }

    /** @return ?array{mixed} */
    private static function read(string $name, mixed $key = null, mixed $more = null): ?array
    {
        $row = fn (mixed $id) => Coupon::find($id)?->only('code');
        return match ($name) {
            'find' => [Coupon::on($more)->find($key)?->code],
            'firstOrFail' => [Coupon::where('code', $key)->firstOrFail()->code],
            'findMany' => [Coupon::find($key)->pluck('code')],
            'stringable' => [Coupon::where('code', Str::of($key))->first()?->code],
            'bytes' => [Coupon::where($more, hex2bin($key))->first()?->code],
            'exists' => [Coupon::whereKey($key)->exists()],
            'rule' => [Validator::make(['code' => $key], ['code' => 'exists:coupons,code'])->passes()],
            'bind' => [(new BoundCoupon())->resolveRouteBinding($key)?->code],
            'check' => [Keysieve::check('coupon', $key)],
            'lookup' => [Keysieve::lookup('coupon', $key, $row, fresh: true)['code'] ?? null],
            'select' => [serialize(DB::select($key, $more ?? []))],
            'cursor' => [Coupon::whereKey($key)->cursor()->first()?->code],
            'loop' => [count(array_filter(array_map($row, range($key, $key + $more - 1))))],
            'import' => [collect()->times($key)->sum(fn (int $n) => Coupon::whereCode("none$n")->first() ? 1 : 0)],
            'class' => [class_basename(DB::connection())],
            default => null,
        };
    }

    private static function act(string $name, mixed $argument = null): ?array
    {
        static $kept;
        match ($name) {
            'insert' => DB::table('coupons')->insert(['id' => $argument, 'code' => "new$argument"]),
            'begin' => DB::beginTransaction(),
            'commit' => DB::commit(),
            'rollBack' => DB::rollBack(),
            'statement' => DB::unprepared($argument),
            'as select' => DB::select($argument),
            'pdo' => DB::getPdo()->exec($argument),
            'raw pdo' => value(DB::getRawPdo())->exec($argument),
            'keep pdo' => $kept = DB::getPdo(),
            'kept pdo' => $kept->exec($argument),
            'add connection' => config(['database.connections.tenant' => self::tenant()]),
            'connectUsing' => Prepare::connectUsing('shop', self::tenant()),
            'purge', 'reconnect' => [config(['database.connections.shop' => self::tenant()]), DB::$name()],
            'add twin' => config(['database.connections.twin' => config('database.connections.shop')]),
            'on twin' => DB::connection('twin')->unprepared($argument),
            'twin pdo' => DB::connection('twin')->getPdo()->exec($argument),
            'disconnect' => DB::disconnect(),
        };
        return null;
    }

    /** @return array<string, mixed> */
    private static function tenant(): array
    {
        $settings = array_diff_key(DB::getConfig(), ['name' => 0]);
        return match ($settings['driver']) {
            'pgsql' => ['schema' => 'other', 'search_path' => 'other'],
            'sqlite' => ['database' => dirname($settings['database']) . '/other.db'],
            default => ['database' => 'other'],
        } + $settings;
    }
}
