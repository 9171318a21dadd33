<?php

// A WordPress plugin that names in a header the post that the URL's query found.

declare(strict_types=1);

add_action('wp', fn () => header('Row: ' . (is_singular() ? get_queried_object_id() : 0)));
