<?php

// WordPress's own index.php and wp-blog-header.php, with another config.

declare(strict_types=1);

define('WP_USE_THEMES', true);
require __DIR__ . '/config.php';
wp();
require ABSPATH . WPINC . '/template-loader.php';
