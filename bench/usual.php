<?php

// The usual stack: rows cached in Redis and, under /both/, a RedisBloom filter and a null cache.
// Its connections are persistent, and a miss is one statement.

function answer(int $status, string $body): never
{
    http_response_code($status);
    header('Content-Type: application/json');
    header('Content-Length: ' . strlen($body));
    exit($body);
}

[, $strategy, $id] = explode('/', $_SERVER['REQUEST_URI']);
$guarded = $strategy === 'both';
$redis = new Redis();
$redis->pconnect('127.0.0.1', (int) getenv('REDIS_PORT'));

if ($guarded && !$redis->rawCommand('BF.EXISTS', 'bloom:coupon', $id)) {
    answer(404, '{"error":"coupon not found"}');
}
$json = $redis->get("coupon:$id");
if ($json === false) {
    $db = new PDO(getenv('DSN'), 'root', '', [PDO::ATTR_PERSISTENT => true]);
    $row = $db->query('SELECT * FROM coupons WHERE id = ' . (int) $id)->fetch(PDO::FETCH_ASSOC);
    $json = $row ? json_encode($row) : '';
    if ($row || $guarded) {
        $redis->setex("coupon:$id", $row ? 3600 : 300, $json);
    }
}
$json === '' ? answer(404, '{"error":"coupon not found"}') : answer(200, "{\"data\":$json}");
