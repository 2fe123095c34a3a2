"""The plugin's ZIP file in a real WordPress, and the service behind the manual's Caddy."""

import re
import shutil
from contextlib import contextmanager

import httpx
import pytest
from browser.browsers import firefox, program, started
from browser.pages import links
from manual import blocks
from real_wordpress import ADMIN, PASSWORD
from serving.editor import Editor, text_of
from serving.live_site import BEHIND_A_PROXY, LiveSite
from serving.new_site import new_project
from serving.newsroom import Site, eventually, running
from serving.postgres import free_port
from serving.sites import command

from citydesk.serving.server import application
from citydesk.store import schema

pytestmark = pytest.mark.slow

INSTALL = """
define('FS_METHOD', 'direct');
require_once ABSPATH . 'wp-admin/includes/admin.php';
require_once ABSPATH . 'wp-admin/includes/class-wp-upgrader.php';
remove_all_actions('upgrader_process_complete');  // they look for updates
$upgrader = new Plugin_Upgrader(new Automatic_Upgrader_Skin());
return [$upgrader->install($zip), activate_plugin($upgrader->plugin_info())];
"""
UNINSTALL = """
define('FS_METHOD', 'direct');
require_once ABSPATH . 'wp-admin/includes/admin.php';
deactivate_plugins('citydesk/citydesk.php');
return [delete_plugins(['citydesk/citydesk.php']), get_option('citydesk_address')];
"""
# Like an SEO plugin, it renders the post in the head too.
CLASSIC_THEME = """<!doctype html><?php
add_action('wp_head', fn() => print('<!--' . apply_filters('the_content', 'In the head') . '-->'));
wp_head();
while (have_posts()) { the_post(); echo get_the_excerpt(); the_content(); }
if (isset($_GET['sidebar'])) echo do_shortcode('[citydesk][citydesk name="side"]');
wp_footer();
"""
# As the WP Consent API behaves, beside a banner that sets this type.
CONSENT_API = """
consent_api = {cookie_prefix: "wp_consent"};
wp_fallback_consent_type = new URLSearchParams(location.search).get("type");
wp_has_consent = (category) => {
    const choice = document.cookie.match(`wp_consent_${category}=(\\\\w+)`)?.[1];
    const type = wp_fallback_consent_type;
    return !type || choice == "allow" || (type == "optout" && !choice);
};
wp_set_consent = (category, choice) => {
    document.cookie = `wp_consent_${category}=${choice};path=/`;
    document.dispatchEvent(new CustomEvent("wp_listen_for_consent_change"));
};
"""
# No public certificate, and none that the machine is made to trust.
ON_LOOPBACK = """{
    admin off
    local_certs
    skip_install_trust
    auto_https disable_redirects
    default_bind 127.0.0.1
}
"""


def get(url, **options):
    return httpx.get(url, trust_env=False, verify=False, timeout=120, **options)


@contextmanager
def caddy(port, home):
    """Gives its address with TLS, and one without, for a browser that would not trust it."""
    addresses = f"https://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    ((_, config),) = blocks("install", "caddyfile")
    config = config.replace(":8000", f":{port}").replace("recs.example.org", ", ".join(addresses))
    home.mkdir()
    (file := home / "Caddyfile").write_text(ON_LOOPBACK + config)

    def answers():
        assert process.poll() is None, (home / "log").read_text()
        try:
            return all(get(f"{address}/box/citydesk.js").is_success for address in addresses)
        except httpx.TransportError:
            return False

    with started(program("caddy"), "run", "--config", file, home=home) as process:
        eventually(answers)
        yield addresses


@pytest.fixture(scope="module")
def wordpress(wordpress_server, tmp_path_factory):
    wordpress_server.reset()
    command(folder := tmp_path_factory.mktemp("plugin"), "wordpress-plugin")
    assert wordpress_server.php(INSTALL, zip=str(folder / "citydesk.zip")) == [True, None]
    yield wordpress_server
    assert wordpress_server.php(UNINSTALL) == [True, False]


@pytest.fixture(scope="module")
def posts(wordpress):
    """Their addresses, by id."""
    published = [wordpress.publish(f"Harbour story {number}") for number in range(4)]
    return {post: wordpress.call("get_permalink", post) for post in published}


@pytest.fixture(scope="module")
def served(wordpress, posts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    settings = "-S", "serving.retrain=false", "-S", "serving.feed_seconds=1", *BEHIND_A_PROXY
    project = new_project(folder, "--articles", wordpress.url, *settings)
    with (
        running(application(project)) as port,
        Site(project, port) as api,
        caddy(port, folder / "caddy") as addresses,
    ):
        api.listed(reading=min(posts))  # the first answer may outlast the script's patience
        yield LiveSite(wordpress, project, api, api), *addresses


@pytest.fixture
def site(wordpress, served):
    wordpress.call("update_option", "citydesk_address", served[1])
    return served[0]


def tags(url):
    return re.findall(r"<citydesk-box ([^>]*)>", get(url).text)


def test_a_post_shows_the_box_its_click_is_recorded_and_a_trashed_post_leaves(
    wordpress, posts, site, page
):
    doomed = wordpress.publish("Ferry stays in port")
    doomed_url, (first, *others) = wordpress.call("get_permalink", doomed), posts
    eventually(lambda: doomed in site.api.listed())
    page.goto(posts[first])
    shown = links(page)
    assert set(shown) == {doomed_url, *map(posts.get, others)}

    page.get_by_role("link", name="Ferry stays in port").click()
    page.wait_for_url(doomed_url)
    (click,) = eventually(lambda: site.rows(schema.list_clicks, article_id=doomed))
    (row,) = site.rows(schema.lists, list_id=click.list_id)
    assert (row.page, row.clicked, click.place) == (first, True, shown.index(doomed_url) + 1)

    wordpress.call("wp_trash_post", doomed)
    eventually(lambda: doomed not in site.api.listed())
    page.goto(posts[first])
    assert set(links(page)) == set(map(posts.get, others))


def test_firefox_shows_the_box(wordpress, posts, served, tmp_path):
    site, _, plain_address = served
    wordpress.call("update_option", "citydesk_address", plain_address)
    site.project.editorial.write_text("boxes: {for-firefox: {}}")
    story = wordpress.publish(
        "About us", post_type="page", post_content='[citydesk name="for-firefox"]'
    )
    with firefox(wordpress.call("get_permalink", story), tmp_path):
        # The script reports a box only when it is drawn and in view.
        (row,) = eventually(lambda: site.rows(schema.lists, box="for-firefox"), 300, pause=0.5)
    assert row.articles


def test_caddy_passes_on_only_the_box_and_the_desk(served):
    site, address, _ = served
    assert get(f"{address}/box/citydesk.js").headers["Content-Encoding"] == "gzip"
    for path in ("/", "/metrics", "/healthz", "/docs", "/v1/recommendations"):
        assert site.api.get(path).is_success
        assert get(address + path, headers=site.api.headers).status_code == 404
    editor = Editor(address, verify=False)
    editor.log_in(site.project.password.read_text())
    assert f'src="{address}/box/citydesk.js"' in text_of(editor.page("/health"))
    assert [cookie.secure for cookie in editor.cookies.jar] == [True]


@pytest.mark.parametrize("theme", ["twentytwentythree", "classic"])
def test_each_box_is_on_a_post_once_and_nowhere_else(wordpress, posts, site, theme, request):
    (classic := wordpress.folder / "wp-content/themes/classic").mkdir(exist_ok=True)
    (classic / "style.css").write_text("/* Theme Name: Classic */")
    (classic / "index.php").write_text(CLASSIC_THEME)
    request.addfinalizer(lambda: shutil.rmtree(classic))
    request.addfinalizer(lambda: wordpress.call("switch_theme", "twentytwentythree"))
    wordpress.call("switch_theme", theme)
    post, url = next(iter(posts.items()))
    request.addfinalizer(lambda: wordpress.update(post, post_content="Text."))

    assert tags(url) == ['name="default"']
    assert get(url).text.count("/box/citydesk.js") == 1
    if theme == "classic":
        assert tags(f"{url}?sidebar") == ['name="default"', 'name="side"']
    codes = (
        """[citydesk layout="grid"] Text. [citydesk name="more" heading='"Q" & A' onclick="x"]"""
    )
    wordpress.update(post, post_content=codes)
    assert tags(url) == [
        'name="default" layout="grid"',
        'name="more" heading="&quot;Q&quot; &amp; A"',
    ]
    for other in ("/", "/feed/", "/?s=Harbour", "/wp-json/wp/v2/posts"):
        text = get(wordpress.url + other).text
        assert "Harbour story 0" in text or theme == "classic"
        assert "<citydesk-box" not in text
    assert "citydesk" not in get(f"{url}embed/").text


def test_an_editor_sets_the_address_and_gets_no_box(wordpress, posts, served):
    wordpress.call("delete_option", "citydesk_address")
    url, address = min(posts.values()), served[1]
    assert "citydesk" not in get(url).text
    with httpx.Client(base_url=wordpress.url, trust_env=False, timeout=120) as editor:
        editor.post("/wp-login.php", data={"log": ADMIN, "pwd": PASSWORD})
        form = editor.get("/wp-admin/options-reading.php").text
        assert 'name="citydesk_address"' in form
        fields = {"option_page": "reading", "action": "update", "posts_per_page": 10}
        fields |= {"posts_per_rss": 10, "blog_public": 1, "show_on_front": "posts"}
        fields["_wpnonce"] = re.search(r'name="_wpnonce" value="(\w+)"', form)[1]
        for given in (
            f" {address}/box/citydesk.js",
            "javascript:alert(1)",
            "https://a:b@c.example",
        ):
            editor.post("/wp-admin/options.php", data=fields | {"citydesk_address": given})
            assert wordpress.call("get_option", "citydesk_address") == address
        assert "citydesk" not in editor.get(url).raise_for_status().text
    assert f'src="{address}/box/citydesk.js"' in get(url).text


def test_only_a_readers_own_yes_is_consent(posts, site, page):
    def has_id_under(consent_type):
        page.goto(f"{min(posts.values())}?type={consent_type}")
        links(page)
        return has_id()

    def has_id():
        return page.evaluate("'citydesk-reader' in localStorage")

    page.add_init_script(CONSENT_API)
    assert not any(map(has_id_under, ["", "optout", "optin"]))
    page.evaluate("wp_set_consent('statistics', 'allow')")
    assert has_id()
    assert has_id_under("optout")
    with page.expect_request("**/box/forget"):
        page.evaluate("wp_set_consent('statistics', 'deny')")
    assert not has_id()
