<?php

// Usage: phpredis.php PORT. Prints what phpredis returns, set up as Laravel sets it up.

declare(strict_types=1);

function connect(int $port): Redis
{
    $redis = new Redis();
    $redis->pconnect('127.0.0.1', $port);
    $redis->auth('secret');
    $redis->select(1);
    $redis->setOption(Redis::OPT_PREFIX, 'laravel_database_');
    return $redis;
}

connect((int) $argv[1]);
$redis = connect((int) $argv[1]);
$results = [
    $redis->get('g:7'),
    $redis->mget(['g:999', 'g:7']),
    $redis->rawCommand('BF.MEXISTS', 'bloom:coupon', 7, 999),
    $redis->multi()->exists('g:7')->get('g:999')->exec(),
    $redis->pipeline()->get('g:999')->rawCommand('BF.EXISTS', 'g', 7)->exec(),
];
foreach ([['BF.EXISTS', 'typo', 7], ['GET', 'typo:7'], ['GET', 'g:7abc']] as $command) {
    try {
        $results[] = $redis->rawCommand(...$command);
    } catch (RedisException $error) {
        $results[] = strtok($error->getMessage(), ' ');
    }
}
echo json_encode($results);
