/* MirrorReader (mirror_reader.h) for C, and for languages that call C. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct keysieve_mirror keysieve_mirror;

/* On failure, returns NULL and writes the cause to `error`, cut to `error_size`, which may be 0. */
keysieve_mirror* keysieve_mirror_open(const char* path, char* error, size_t error_size);

/* 0 if the row is absent; 1 if it may exist, or if `mirror` is NULL. Thread-safe. */
int keysieve_mirror_may_contain(const keysieve_mirror* mirror, const char* key, size_t key_size);

void keysieve_mirror_close(keysieve_mirror* mirror);

#ifdef __cplusplus
}
#endif
