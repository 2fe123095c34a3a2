"""The service beside a real WordPress."""

import numpy as np
import pandas as pd
import pytest
from projects import TINY, citydesk, settings
from serving.new_site import new_project
from serving.newsroom import Site, eventually, running
from serving.polled import polled_service

import citydesk as package
from citydesk.project.folder import Project
from citydesk.serving.server import application

pytestmark = pytest.mark.slow

PUBLISH_MANY = """
$posts = [];
foreach ($dates as $date) {
    $title = 'Harbour story ' . wp_generate_password(6, false);
    $post = ['post_title' => $title, 'post_status' => 'publish', 'post_date_gmt' => $date,
        'post_date' => $date ? get_date_from_gmt($date) : ''];
    $posts[(string) ($id = wp_insert_post($post))] = get_permalink($id);
}
return $posts;
"""
LOG_REQUESTS = (
    "file_put_contents(ABSPATH . 'asked', @$_SERVER['REQUEST_URI'] . PHP_EOL, FILE_APPEND);"
)


@pytest.fixture
def wordpress(real_wordpress):
    real_wordpress.call("wp_update_term", 1, "category", {"name": "Harbour"})
    return real_wordpress


def ago(hours):
    return f"{pd.Timestamp.now('UTC') - pd.Timedelta(hours=hours):%F %T}"


def test_the_lists_follow_a_posts_life_also_after_retraining(wordpress, tmp_path):
    random, ages = np.random.default_rng(0), np.linspace(240, 2, 40)
    urls = wordpress.php(PUBLISH_MANY, dates=list(map(ago, ages)))
    clicks = [
        (f"r{random.integers(600)}", url, ago(age - min(random.exponential(12), age - 1)))
        for url, age in zip(urls.values(), ages, strict=True)
        for _ in range(80)
    ]
    pd.DataFrame(clicks, columns=["reader", "url", "time"]).to_csv(
        tmp_path / "log.csv", index=False
    )
    quick = settings(*TINY, "tuning.trials=0", "segments.categories=0", "serving.feed_seconds=0.5")
    sources = "--clicks", tmp_path / "log.csv", "--articles", wordpress.url
    citydesk("init", "news", *sources, *quick, cwd=tmp_path)
    project = Project(tmp_path / "news")
    citydesk("run", cwd=project.root)
    first, *_, deleted, locked = urls

    with running(application(project)) as port, Site(project, port) as site:

        def lists(*posts):
            eventually(lambda: set(site.listed(k=100)) == set(urls) - {deleted, locked} | {*posts})

        def story(post):
            return next(a for a in site.answer(k=100)["articles"] if a["article_id"] == post)

        post = wordpress.publish("Ferry stays in port")
        lists(post, deleted, locked)
        old_url = story(post)["url"]
        wordpress.update(post, post_title="Ferry sails", post_name="ferry-sails")
        eventually(lambda: story(post)["url"].endswith("/ferry-sails/"))
        assert story(post)["title"] == "Ferry sails"
        assert post not in site.listed(k=100, reading=old_url)

        wordpress.call("wp_trash_post", post)
        lists(deleted, locked)
        wordpress.call("wp_untrash_post", post)
        wordpress.call("wp_publish_post", post)
        lists(post, deleted, locked)
        wordpress.call("wp_delete_post", deleted, True)
        wordpress.update(locked, post_password="secret")
        lists(post)

        citydesk("run", cwd=project.root)
        retrained = package.load(project.bundles / "trending").recommend(k=100)["article_id"]
        assert sorted(retrained) == sorted(set(urls) - {deleted, locked} | {post})
        lists(post)
        assert site.problems() == set()

    with running(application(project)) as port, Site(project, port) as site:
        lists(post)
        wordpress.update(locked, post_password="")
        wordpress.update(first, post_status="draft")
        del urls[first]
        lists(post, locked)


def test_the_first_day_has_the_whole_archive_and_follows_it(wordpress, tmp_path):
    *posts, deleted = wordpress.php(PUBLISH_MANY, dates=list(map(ago, range(130, 5, -1))))
    project = new_project(tmp_path, "--articles", wordpress.url)
    wordpress.call("wp_delete_post", deleted, True)
    posts.append(wordpress.publish("Ferry stays in port"))
    with polled_service(project) as news:
        assert news.ask_site() == set()
        assert set(posts) <= set(news.catalogue.ids.names)
        assert {posts[-1], deleted} & news.listed() == {posts[-1]}


def test_a_burst_and_a_scheduled_post_are_not_missed(wordpress, serve):
    scheduled = wordpress.publish("Later", post_status="future", post_date="2100-01-01 00:00:00")
    wordpress.php(PUBLISH_MANY, dates=[ago(5)] * 25)
    news = serve(feed=wordpress.url)
    assert news.ask_site() == set()

    # As its time comes: WordPress changes the status and nothing else.
    wordpress.php(
        "$wpdb->update($wpdb->posts, $times, ['ID' => $id]); wp_publish_post($id);",
        times={"post_modified": ago(99), "post_modified_gmt": ago(99)}
        | {"post_date": ago(6), "post_date_gmt": ago(0)},
        id=scheduled,
    )
    news.ask_site()
    assert scheduled in news.listed()

    burst = wordpress.php(PUBLISH_MANY, dates=[""] * 130)
    news.ask_site()
    assert [post for post in burst if post not in news.catalogue.index] == []


def test_only_wordpress_saying_so_withdraws_a_post(wordpress, serve):
    posts = {wordpress.publish(title) for title in ("One", "Two")}
    wordpress.plugin("log", LOG_REQUESTS)
    news = serve(feed=f"{wordpress.url}/wp-json")
    news.service.live.model.intake.clicks_add = "pages"
    news.post(article_id="987654", url=f"{wordpress.url}/2026/03/posted-by-the-site/")
    news.click(f"{wordpress.url}/2026/03/only-ever-clicked/")
    others = news.listed(category="") - {"987654"}
    news.ask_site()
    asked = (wordpress.folder / "asked").read_text().split()
    assert {path.split("/")[1] for path in asked} == {"wp-json"}

    troubles = [
        *(f"http_response_code({status}); exit;" for status in (401, 403, 404, 429, 503)),
        "exit('<title>Just a moment</title>');",
        "exit('[]');",
        "if (isset($_GET['include'])) exit('[]');",
        "unset($_GET['include']); $_GET['per_page'] = 1;",
    ]
    extra = wordpress.publish("Three")
    for number, trouble in enumerate(troubles):
        wordpress.plugin(f"trouble{number}", trouble)
        news.ask_site()
        wordpress.plugin(f"trouble{number}", None)
        assert news.listed() - {extra} == posts | {"987654"}, trouble
    assert news.ask_site() == set()
    assert not news.catalogue.unpublished[news.catalogue.find(list(others))].any()
