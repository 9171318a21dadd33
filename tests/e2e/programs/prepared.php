<?php

// prepared.php DSN USER: reads a JSON list of [sql, params], and prints for each whether it finds a row.

declare(strict_types=1);

$pdo = new PDO($argv[1], $argv[2], '', [PDO::ATTR_EMULATE_PREPARES => false]);
$pdo->exec(str_starts_with($argv[1], 'mysql') ? 'SET NAMES utf8mb4' : "SET NAMES 'utf8'");
$found = [];
foreach (json_decode(stream_get_contents(STDIN), true, flags: JSON_BIGINT_AS_STRING) as [$sql, $params]) {
    try {
        $statement = $pdo->prepare($sql);
        foreach ($params as $i => $value) {
            $value = is_bool($value) ? (int) $value : $value;
            $statement->bindValue($i + 1, $value, is_int($value) ? PDO::PARAM_INT : PDO::PARAM_STR);
        }
        $statement->execute();
        $found[] = $statement->fetchAll() !== [];
    } catch (PDOException) {
        $found[] = false;
    }
}
echo json_encode($found);
