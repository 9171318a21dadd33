<?php

// Says of each line of standard input whether the mirror denies it: mirror.php PATH LIBRARY

require __DIR__ . '/../../../examples/php/Mirror.php';

$mirror = new Keysieve\Mirror($argv[1], $argv[2]);
while (($line = fgets(STDIN)) !== false) {
    echo $mirror->isAbsent(rtrim($line, "\n")) ? "absent\n" : "maybe\n";
}
