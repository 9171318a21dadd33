<?php

// Installs the site, with the posts that standard input lists in JSON. Prints their ids.

declare(strict_types=1);

define('WP_INSTALLING', true);
require __DIR__ . '/config.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install('Shop', 'admin', 'admin@example.invalid', true);
$wp_rewrite->set_permalink_structure('/%postname%/');
create_initial_taxonomies();

$ids = [];
foreach (json_decode(stream_get_contents(STDIN), true) as $post) {
    $ids[$post['slug']] = $id = wp_insert_post([
        'post_type' => $post['type'],
        'post_name' => $post['old_slug'] ?: $post['slug'],
        'post_title' => $post['slug'],
        'post_content' => 'The first page.<!--nextpage-->The second page.',
        'post_status' => 'publish',
        'post_author' => 1,
        'post_date' => $post['date'],
        'post_parent' => $ids[$post['parent']] ?? 0,
        'post_category' => [wp_create_category('news')],
        'tags_input' => ['sale'],
    ]);
    if ($post['old_slug']) {
        wp_update_post(['ID' => $id, 'post_name' => $post['slug']]);
    }
}
flush_rewrite_rules(false);
echo json_encode($ids);
