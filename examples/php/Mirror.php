<?php

declare(strict_types=1);

namespace Keysieve;

use FFI;

/** Asks a guard's file mirror, with no network call. Outside the CLI it needs ffi.enable=true. */
final class Mirror
{
    private FFI $library;
    private ?FFI\CData $mirror;

    public function __construct(string $path, string $library = 'libkeysieve.so.0')
    {
        $this->library = FFI::cdef('
            void* keysieve_mirror_open(const char* path, char* error, size_t error_size);
            int keysieve_mirror_may_contain(const void* mirror, const char* key, size_t key_size);
            void keysieve_mirror_close(void* mirror);', $library);
        $error = $this->library->new('char[512]');
        $this->mirror = $this->library->keysieve_mirror_open($path, $error, FFI::sizeof($error));
        if ($this->mirror === null) {
            error_log('keysieve: ' . FFI::string($error)); // Every key then passes.
        }
    }

    public function __destruct()
    {
        $this->library->keysieve_mirror_close($this->mirror);
    }

    public function isAbsent(string $key): bool
    {
        return $this->library->keysieve_mirror_may_contain($this->mirror, $key, strlen($key)) === 0;
    }
}
