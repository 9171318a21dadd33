<?php

declare(strict_types=1);

namespace Keysieve\Internal;

/**
 * Remembers when something last happened, for all of an application's PHP processes. They share no
 * memory, so each name has a small file. While all is well there are none. If the folder cannot be
 * written, nothing is remembered.
 *
 * @internal
 */
final class BackOff
{
    public function __construct(private readonly string $folder, private readonly string $owner)
    {
    }

    public function isSet(string $name): bool
    {
        clearstatcache();
        return is_file($this->path($name));
    }

    /** True for one caller in each period of `$seconds`. */
    public function takeTurn(string $name, float $seconds): bool
    {
        $file = @fopen($this->path($name), 'c+');
        if ($file === false) {
            return true;
        }
        flock($file, LOCK_EX);
        $now = microtime(true);
        $due = abs($now - (float) fgets($file)) >= $seconds;  // The clock may be set back.
        if ($due) {
            rewind($file);
            @fwrite($file, sprintf("%.6F\n", $now));
        }
        fclose($file);
        return $due;
    }

    /** Starts a period now. */
    public function set(string $name): void
    {
        $this->takeTurn($name, 0);
    }

    public function clear(string $name): void
    {
        @unlink($this->path($name));
    }

    /** Commands and the web server often run as different users, who cannot write each other's files. */
    private function path(string $name): string
    {
        return "$this->folder/keysieve-" . hash('sha256', PHP_SAPI . " $this->owner $name");
    }
}
