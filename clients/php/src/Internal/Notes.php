<?php

declare(strict_types=1);

namespace Keysieve\Internal;

/**
 * Small arrays that all of an application's PHP processes share, in a bounded number of files. No
 * process ever waits for another, so a note may be lost: to a writer at the same moment, to another
 * name that has the same file, or to a folder that cannot be written. It is never read in part.
 *
 * @internal
 */
final class Notes
{
    private const FILES_OF_A_KIND = 4096;
    private const MOST_BYTES = 8192;

    public function __construct(private readonly string $folder)
    {
    }

    /** The seconds since a microtime(). A clock that was set back makes it long ago. */
    public static function age(?float $time): float
    {
        $age = microtime(true) - ($time ?? 0);
        return $age < 0 ? INF : $age;
    }

    /** @return array<string, mixed> Empty if there is none. */
    public function read(string $kind, string $name): array
    {
        // Laravel's error handler makes even a silenced warning slow.
        $path = $this->path($kind, $name);
        $text = is_file($path) ? (string) @file_get_contents($path, length: self::MOST_BYTES) : '';
        $body = substr($text, 36, (int) substr($text, 32, 4));
        return str_starts_with($text, md5($name . $body))
            ? unserialize($body, ['allowed_classes' => [\stdClass::class]]) : [];
    }

    /** @param array<string, mixed> $note */
    public function write(string $kind, string $name, array $note): void
    {
        $body = serialize($note);
        $path = $this->path($kind, $name);
        // In place: some file systems flush a file that is truncated or renamed.
        $file = @fopen($path, 'c') ?: (@mkdir($this->folder, recursive: true) ? @fopen($path, 'c') : false);
        if ($file !== false) {
            @fwrite($file, sprintf('%s%04d%s', md5($name . $body), strlen($body), $body), self::MOST_BYTES);
            fclose($file);
        }
    }

    /** True for one caller in each period of `$seconds`, or now and then for two. */
    public function takeTurn(string $name, float $seconds): bool
    {
        $due = self::age($this->read('turn', $name)['at'] ?? null) >= $seconds;
        if ($due) {
            $this->write('turn', $name, ['at' => microtime(true)]);
        }
        return $due;
    }

    private function path(string $kind, string $name): string
    {
        return "$this->folder/$kind-" . (crc32($name) & self::FILES_OF_A_KIND - 1);
    }
}
