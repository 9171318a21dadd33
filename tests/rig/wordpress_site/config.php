<?php

// Takes the place of Debian's wp-config.php, which reads only from /etc.

declare(strict_types=1);

define('ABSPATH', getenv('WORDPRESS_ROOT'));
define('WP_CONTENT_DIR', getenv('WORDPRESS_CONTENT'));
define('WP_HOME', getenv('WORDPRESS_HOME'));
define('WP_SITEURL', WP_HOME);
define('DB_HOST', getenv('WORDPRESS_DATABASE'));
define('DB_NAME', 'shop');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
$table_prefix = 'wp_';

// WP_HTTP_BLOCK_EXTERNAL would still let the site call itself.
require ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn () => new WP_Error('blocked', 'This site makes no requests.'));
add_filter('pre_wp_mail', fn () => false);

require ABSPATH . 'wp-settings.php';
