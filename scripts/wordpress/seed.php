<?php
// Installs WordPress with its default widgets, 60 posts and a menu, and prints their ids as JSON, oldest first.
// Usage: php seed.php <site folder> <the editor's password>

[, $folder, $password] = $argv;
define('WP_INSTALLING', true);
require "$folder/wp-load.php";
require ABSPATH . 'wp-admin/includes/upgrade.php';

add_filter('pre_http_request', fn() => new WP_Error('offline'));
wp_install('The Daily', 'editor', 'editor@example.com', true, '', $password);
$wp_rewrite->set_permalink_structure('/%postname%/');
create_initial_taxonomies();
flush_rewrite_rules();
update_option('comment_previously_approved', 0);

$sections = array_map('wp_create_category', ['News', 'Sport', 'Arts']);
$posts = array_map(function ($n) use ($sections) {
    $id = wp_insert_post([
        'post_title' => "Story $n",
        'post_content' => str_repeat("<p>The first edition of story $n.</p>", 40),
        'post_status' => 'publish',
        'post_author' => 1,
        'post_date' => gmdate('Y-m-d H:i:s', time() - (61 - $n) * DAY_IN_SECONDS),
        'post_category' => [$sections[$n % 3]],
    ]);
    return ['id' => $id, 'path' => wp_make_link_relative(get_permalink($id))];
}, range(1, 60));

$menu = wp_create_nav_menu('Main');
wp_update_nav_menu_item($menu, 0, ['menu-item-title' => 'Front', 'menu-item-url' => '/', 'menu-item-status' => 'publish']);
set_theme_mod('nav_menu_locations', ['primary' => $menu]);
echo json_encode(['posts' => $posts, 'menu' => $menu]);
