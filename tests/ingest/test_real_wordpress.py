"""Against Debian's WordPress."""

import gettext

import pandas as pd
import pytest
from real_wordpress import LANGUAGES

from citydesk.errors import CitydeskError
from citydesk.ingest import wordpress
from citydesk.ingest.articles import load_articles, read_articles
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.wordpress_categories import is_uncategorized

pytestmark = pytest.mark.slow


def test_posts_with_their_categories_images_and_paywalls(real_wordpress):
    site = real_wordpress
    site.plugin(
        "paywall",
        "register_post_meta('post', '_jetpack_newsletter_access', "
        "['show_in_rest' => true, 'single' => true]);",
    )
    arts = site.call("wp_insert_term", "Arts & Life", "category")["term_id"]
    music = site.call("wp_insert_term", "Music", "category", {"parent": arts})["term_id"]
    image = site.call("wp_insert_attachment", {"post_mime_type": "image/jpeg"}, "band.jpg")
    meta = {"_thumbnail_id": image, "_jetpack_newsletter_access": "paid_subscribers"}
    dated = {"post_date": "2026-03-04 09:00:00"}
    band = site.publish("Mayor's band", post_category=[1, music], meta_input=meta, **dated)
    plain = site.publish("Ferry stays in port")
    site.publish("A draft", post_status="draft")
    site.publish("Staff rota", post_password="secret")

    articles = read_articles(site.url).set_index("article_id")

    assert articles.index.tolist() == [band, plain]
    assert articles[["title", "category", "subcategory", "image"]].to_numpy().tolist() == [
        ["Mayor’s band", "Arts & Life", "Music", f"{site.url}/wp-content/uploads/band.jpg"],
        ["Ferry stays in port", "", "", ""],
    ]
    assert articles["paywalled"].tolist() == [True, False]
    assert articles["url"][band] == f"{site.url}/2026/03/mayors-band/"
    assert articles["published_at"][band] == pd.Timestamp("2026-03-04T15:00Z")


def test_uncategorized_in_every_language(real_wordpress):
    names = set()
    for file in LANGUAGES.glob("*.mo"):
        with file.open("rb") as translations:
            names.add(gettext.GNUTranslations(translations).gettext("Uncategorized"))
    assert len(names) > 50
    assert [name for name in names if not is_uncategorized(name, is_default=True)] == []

    real_wordpress.publish("Ferry stays in port")
    for name, category in [("Allgemein", ""), ("Ukategorisert", ""), ("News", "News")]:
        real_wordpress.call("wp_update_term", 1, "category", {"name": name})
        assert read_articles(real_wordpress.url)["category"].tolist() == [category]


def test_what_plugins_do_to_the_api(real_wordpress, tmp_path, monkeypatch):
    site = real_wordpress
    monkeypatch.setattr(wordpress, "PAGE_SIZE", 1)
    first, hidden, last = (site.publish(title) for title in ("One", "Two", "Three"))
    site.plugin(
        "guard",
        f"""
        remove_action('template_redirect', 'rest_output_link_header', 11);
        add_filter('the_posts', fn($posts) => array_filter($posts, fn($p) => $p->ID != {hidden}));
        add_filter('rest_pre_dispatch', fn($result, $server, $request) =>
            str_contains($request->get_route(), 'categories')
                ? new WP_Error('closed', 'Log in', ['status' => 401]) : $result, 10, 3);
        """,
    )
    found = load_articles(site.url, SourceSettings(), tmp_path)
    assert found.published["article_id"].tolist() == [first, last]
    assert "an empty page" in str(found.summary) and "answered 401" in str(found.summary)

    site.plugin("chatty", "echo 'Deprecated: strlen() in chatty.php';")
    with pytest.raises(CitydeskError, match=r"Deprecated: strlen\(\) in chatty.php"):
        read_articles(f"{site.url}/wp-json")
