<?php

/**
 * Plugin Name: citydesk
 * Description: Shows your citydesk service's "Read next" box under each post.
 * Version: 1.0
 * Requires at least: 5.8
 * Requires PHP: 7.4
 * Update URI: false
 */

namespace Citydesk;

defined('ABSPATH') || exit;

const OPTION = 'citydesk_address';

/** A page for readers: no feed, embed, REST answer or preview. All of them get the same HTML. */
function is_for_readers(): bool
{
    return get_option(OPTION) && did_action('template_redirect')
        && !(is_feed() || is_embed() || is_preview() || is_customize_preview())
        && !current_user_can('edit_posts');
}

/** Themes and plugins also filter the content for excerpts, for meta tags, and of other posts. */
function is_main_content(): bool
{
    return is_singular() && get_the_ID() === get_queried_object_id()
        && !doing_filter('get_the_excerpt') && !doing_action('wp_head');
}

function box(array $attributes, string $source): string
{
    // Whichever source comes first keeps a name. It may repeat: some renderings are thrown away.
    static $sources = [];
    if (!is_for_readers() || ($sources[$attributes['name']] ??= $source) !== $source) {
        return '';
    }
    add_action('wp_footer', __NAMESPACE__ . '\print_scripts');
    $tag = '<citydesk-box';
    foreach (array_filter($attributes, 'is_string') as $name => $value) {
        $tag .= sprintf(' %s="%s"', $name, esc_attr($value));
    }
    return "$tag></citydesk-box>";
}

function print_scripts(): void
{
    $category = ['data-category' => apply_filters('citydesk_consent_category', 'statistics')];
    wp_print_inline_script_tag(file_get_contents(__DIR__ . '/consent.js'), $category);
    wp_print_script_tag(['async' => true, 'src' => get_option(OPTION) . '/box/citydesk.js']);
}

function checked_address($given): string
{
    $address = preg_replace('~/*(/box(/citydesk\.js)?/*)?$~', '', trim((string) $given));
    $is_address = preg_match('~^https?://[\w.:\[\]-]+(/[\w./\~-]*)?$~i', $address);
    if ($is_address || $address === '') {
        return $address;
    }
    $problem = 'The citydesk address was not changed. Write it like https://recs.example.org.';
    add_settings_error(OPTION, OPTION, $problem);
    return get_option(OPTION, '');
}

function print_field(): void
{
    printf(
        '<input type="url" class="regular-text code" id="%1$s" name="%1$s" value="%2$s">'
            . '<p class="description">Such as https://recs.example.org. Editors who are logged in'
            . ' get no box, so look at a post in a private window.</p>',
        OPTION,
        esc_attr(get_option(OPTION, ''))
    );
}

// After the shortcodes, at 11, and before the boxes that other plugins add.
add_filter('the_content', function ($content) {
    $has_box = is_singular('post') && is_main_content() && !post_password_required();
    return $has_box ? $content . box(['name' => 'default'], 'automatic') : $content;
}, 15);

add_shortcode('citydesk', function ($given) {
    $defaults = ['name' => 'default', 'heading' => null, 'layout' => null, 'own' => null];
    $is_elsewhere = doing_filter('the_content') && !is_main_content();
    return $is_elsewhere ? '' : box(shortcode_atts($defaults, $given), 'shortcode');
});

// On pages with no box too, since a reader may withdraw consent there.
add_action('wp_head', function () {
    if (is_for_readers() && (is_singular() || is_front_page())) {
        add_action('wp_footer', __NAMESPACE__ . '\print_scripts');
    }
});

add_action('admin_init', function () {
    register_setting('reading', OPTION, ['sanitize_callback' => __NAMESPACE__ . '\checked_address']);
    $field = __NAMESPACE__ . '\print_field';
    add_settings_field(OPTION, 'citydesk address', $field, 'reading', 'default', ['label_for' => OPTION]);
});

add_filter('plugin_action_links_' . plugin_basename(__FILE__), function ($links) {
    $settings = esc_url(admin_url('options-reading.php#' . OPTION));
    return array_merge([sprintf('<a href="%s">%s</a>', $settings, esc_html__('Settings'))], $links);
});

add_filter('wp_consent_api_registered_' . plugin_basename(__FILE__), '__return_true');
