<?php
/**
 * Plugin Name: newsstand
 * Description: Tags each page with what it shows, and purges those tags from newsstand's cache when that changes.
 * Requires PHP: 7.4
 * License: MIT OR Apache-2.0
 *
 * Save this file in wp-content/mu-plugins/, and define NEWSSTAND_HOOK_SECRET in wp-config.php as the value of the
 * Worker's WORDPRESS_SECRET. Define NEWSSTAND_HOOK_URL too if the hook is not at /_newsstand/hooks/wordpress.
 *
 * Tag             On a page that                         Purged when
 * site            WordPress rendered                     the theme, a widget or a setting changes
 * own-<id>        is that post                           it is withdrawn or locked (a hard purge)
 * post-<id>       shows the post's text                  it is edited
 * link-<id>       links to the post                      its title, address or status changes
 * list-<type>     lists posts of that type               one is published, withdrawn, moved or filed elsewhere
 * comments-<id>   shows or counts the post's comments    one is approved, edited or removed
 * comments        lists the site's latest comments       one is edited or removed
 * term-<id>, author-<id>, menu-<id>   shows it           it changes
 * any             is a search, a comment feed or a 404, or has too many tags to send      anything is purged
 */

namespace Newsstand;

defined('ABSPATH') || exit;

/** nginx refuses a response whose headers pass 4 kB, unless it is configured otherwise. */
const MAX_HEADER_BYTES = 2500;
const MAX_PURGE_TAGS = 1000;
/** Block themes keep their templates, styles and menus as posts of these types. */
const THEME_POST_TYPES = ['custom_css', 'wp_block', 'wp_global_styles', 'wp_navigation', 'wp_template', 'wp_template_part'];
const SITE_OPTIONS = '/^(blogname|blogdescription|blog_public|site_icon|site_logo|stylesheet|template|theme_mods_.+|'
    . 'sidebars_widgets|widget_.+|show_on_front|page_on_front|page_for_posts|posts_per_(page|rss)|sticky_posts|'
    . 'permalink_structure|(category|tag)_base|(date|time)_format|timezone_string|WPLANG|active_plugins)$/';

/** What this request has gathered. Each array is a set, with tags as its keys. */
final class Tags
{
    public static array $shown = [];
    public static array $soft = [];
    public static array $hard = [];
}

// Tagging pages

function tag(string $tag): void
{
    Tags::$shown[$tag] = true;
}

/** Tags the page whenever a filter runs. `$name` makes the tag from the filter's second and later arguments. */
function tag_on(array $filters, callable $name): void
{
    foreach ($filters as $filter) {
        add_filter($filter, function ($value, ...$arguments) use ($name) {
            tag($name(...$arguments));
            return $value;
        }, 10, 2);
    }
}

function post_id($post): int
{
    return (int) ($post->ID ?? $post ?: get_the_ID());
}

function send_tags(string $page): string
{
    if (!headers_sent()) {
        $own = is_singular() ? ' own-' . get_queried_object_id() : '';
        $shown = implode(' ', array_keys(Tags::$shown));
        header("Surrogate-Key: site$own " . (strlen($shown) > MAX_HEADER_BYTES ? 'any' : $shown), false);
    }
    return $page;
}

add_action('template_redirect', function () {
    // The tags are known only once the page is rendered, so it is buffered until then.
    ob_start(__NAMESPACE__ . '\send_tags');
    $subject = get_queried_object();
    if ($subject instanceof \WP_Term) tag("term-$subject->term_id");
    if ($subject instanceof \WP_User) tag("author-$subject->ID");
    if (is_search() || is_404() || is_comment_feed()) tag('any');
    foreach ($GLOBALS['wp_query']->posts ?? [] as $post) tag('post-' . post_id($post));
}, PHP_INT_MIN);

add_action('pre_get_posts', function ($query) {
    if ($query->is_singular()) return;
    foreach ((array) ($query->get('post_type') ?: ($query->is_tax() ? 'any' : 'post')) as $type) {
        if ($type === 'any' || is_post_type_viewable($type)) tag("list-$type");
    }
});
add_action('pre_get_comments', function ($query) {
    $post = $query->query_vars['post_id'];
    tag($post ? "comments-$post" : 'comments');
});
add_action('the_post', fn($post) => tag("post-$post->ID"));
tag_on(['get_the_excerpt'], fn($post = null) => 'post-' . post_id($post));
tag_on(['post_link', 'page_link', 'post_type_link'], fn($post) => 'link-' . post_id($post));
tag_on(['get_comments_number'], fn($post) => 'comments-' . post_id($post));
tag_on(['term_link'], fn($term) => "term-$term->term_id");
tag_on(['author_link'], fn($author) => "author-$author");
tag_on(['wp_get_nav_menu_items'], fn($menu) => "menu-$menu->term_id");
tag_on(['get_pages'], fn() => 'list-page');
tag_on(['getarchives_where', 'get_calendar', 'wp_list_categories', 'wp_tag_cloud'], fn() => 'list-post');

// Purging

function purge(string ...$tags): void
{
    Tags::$soft += array_fill_keys([...$tags, 'any'], true);
}

function is_public(?\WP_Post $post): bool
{
    return $post && $post->post_status === 'publish' && is_post_type_viewable($post->post_type);
}

/** Purges the lists that a post joins or leaves, and the posts whose "previous" and "next" links lead to it. */
function purge_lists(\WP_Post $post): void
{
    purge("list-$post->post_type", 'list-any');
    foreach (['before' => 'DESC', 'after' => 'ASC'] as $side => $order) {
        $query = ['post_type' => $post->post_type, 'date_query' => [[$side => $post->post_date]], 'order' => $order];
        foreach (get_posts($query + ['numberposts' => 1, 'fields' => 'ids']) as $id) purge("post-$id");
    }
}

/** Purges what a change to a post touches. `$new` is null for a deleted post, and `$old` for a new one. */
function purge_post(?\WP_Post $new, ?\WP_Post $old): void
{
    $post = $new ?? $old;
    if (in_array($post->post_type, THEME_POST_TYPES, true) && $post->post_status !== 'auto-draft') purge('site');
    $versions = array_filter([$new, $old], __NAMESPACE__ . '\is_public');
    if (!$versions) return;
    $changed = fn(string ...$fields) => count($versions) < 2 || array_filter($fields, fn($f) => $new->$f !== $old->$f);

    purge("post-$post->ID");
    if ($changed('post_title', 'post_name', 'post_parent', 'post_date', 'post_password')) purge("link-$post->ID");
    if ($changed('post_date', 'post_parent', 'post_author', 'menu_order')) {
        foreach ($versions as $version) purge_lists($version);
    }
    // After a soft purge the old page may stand in for a failing origin. Text that was taken down must not.
    if (is_public($old) && (!is_public($new) || ($new->post_password && $changed('post_password')))) {
        Tags::$hard += ["own-$post->ID" => true, "post-$post->ID" => true];
    }
}

add_action('wp_after_insert_post', fn($id, $post, $update, $before) => purge_post($post, $before), 10, 4);
add_action('before_delete_post', fn($id, $post) => purge_post(null, $post), 10, 2);
add_action('set_object_terms', function ($id, $terms, $now, $taxonomy, $append, $before) {
    $post = get_post($id);
    if (is_public($post) && array_diff($now, $before) + array_diff($before, $now)) {
        purge("post-$id", "list-$post->post_type", 'list-any');
    }
}, 10, 6);

// A new comment does not purge `comments`: a "latest comments" widget is on every page, and catches up with the ttl.
add_action('wp_insert_comment', function ($id, $comment) {
    if ($comment->comment_approved === '1') purge("comments-$comment->comment_post_ID");
}, 10, 2);
add_action('transition_comment_status', function ($new, $old, $comment) {
    if ($new === 'approved') purge("comments-$comment->comment_post_ID");
    if ($old === 'approved') purge("comments-$comment->comment_post_ID", 'comments');
}, 10, 3);
add_action('edit_comment', function ($id) {
    $comment = get_comment($id);
    if ($comment->comment_approved === '1') purge("comments-$comment->comment_post_ID", 'comments');
});

add_action('edited_term', fn($id) => purge("term-$id"));
add_action('delete_term', fn($id) => purge("term-$id", "menu-$id"));
add_action('profile_update', fn($id) => count_user_posts($id) && purge("author-$id"));
add_action('wp_update_nav_menu', fn($id) => purge("menu-$id"));
add_action('wp_update_nav_menu_item', fn($id) => purge("menu-$id"));
add_action('upgrader_process_complete', fn() => purge('site'));
foreach (['added_option', 'updated_option'] as $action) {
    add_action($action, fn($name) => preg_match(SITE_OPTIONS, $name) && purge('site'));
}

function call_hook(array $tags, bool $soft): void
{
    $url = defined('NEWSSTAND_HOOK_URL') ? NEWSSTAND_HOOK_URL : home_url('/_newsstand/hooks/wordpress');
    $purge = ['tags' => count($tags) > MAX_PURGE_TAGS ? ['site'] : $tags, 'soft' => $soft];
    $reply = wp_remote_post($url, [
        'headers' => ['Authorization' => 'Bearer ' . NEWSSTAND_HOOK_SECRET, 'Content-Type' => 'application/json'],
        'body' => wp_json_encode(['newsstand' => $purge]),
        'redirection' => 0,
    ]);
    if (wp_remote_retrieve_response_code($reply) !== 202) {
        $reason = is_wp_error($reply) ? $reply->get_error_message() : substr(wp_remote_retrieve_body($reply), 0, 300);
        error_log("newsstand: the cache was not purged: $reason");
    }
}

// All of a request's changes go together, after they have been saved.
add_action('shutdown', function () {
    if (!Tags::$soft) return;
    if (!defined('NEWSSTAND_HOOK_SECRET')) {
        error_log('newsstand: the cache was not purged. Define NEWSSTAND_HOOK_SECRET in wp-config.php.');
        return;
    }
    if (Tags::$hard) call_hook(array_keys(Tags::$hard), false);
    call_hook(array_keys(Tags::$soft), true);
});
