<?php

// An application that knows nothing of keysieve: /coupons/ID reads the SQLite file that DATABASE names.

declare(strict_types=1);

$query = (new PDO('sqlite:' . getenv('DATABASE')))->prepare('SELECT * FROM coupons WHERE id = ?');
$query->execute([basename(parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH))]);
$row = $query->fetch(PDO::FETCH_ASSOC);
http_response_code($row ? 200 : 404);
echo json_encode(['table' => $row ?: null]);
