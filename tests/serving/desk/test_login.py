"""The desk is closed: to strangers, to other sites' forms, and to logins that have ended."""

import re
import time

import httpx
import pytest
from serving.editor import Editor, logged_in, text_of
from serving.live_site import BEHIND_A_PROXY, live_site

from citydesk.errors import CitydeskError
from citydesk.serving.credentials import find_password
from citydesk.serving.desk import login, session
from citydesk.serving.desk.app import MAX_FORM_BYTES, create_desk
from citydesk.store import schema

KEYS = session.Keys("site", "secret", ("token", "blåbær på taket"))
CALLS = [
    (method.upper(), path)
    for path, methods in create_desk(KEYS).openapi()["paths"].items()
    for method in methods
    if path not in ("/desk/login", "/desk/logout")
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with live_site(tmp_path_factory.mktemp("login"), *BEHIND_A_PROXY) as site:
        yield site


@pytest.fixture
def password(site):
    return site.project.password.read_text().strip()


def title(page):
    return text_of(page.find(".//h1"))


def test_every_page_and_form_needs_a_login(site):
    assert {("GET", "/desk"), ("POST", "/desk/pin"), ("POST", "/desk/undo")} < set(CALLS)
    with Editor(site.api.base_url) as stranger:
        own_token = dict(stranger.page("/login").forms[0].form_values())
        for method, path in CALLS:
            answer = stranger.request(method, path, data=own_token, follow_redirects=False)
            assert answer.headers["location"].startswith("/desk/login"), path


def test_the_token_logs_in_too_but_the_password_opens_nothing_else(site, password):
    with Editor(site.api.base_url) as editor:
        assert title(editor.log_in(site.project.token.read_text())) == "Now"
        assert editor.get("/v1/recommendations").status_code == 401
        bearer = {"Authorization": f"Bearer {password}"}
        assert editor.get("/v1/recommendations", headers=bearer).status_code == 401
        assert title(editor.press(editor.page(), "Log out")) == "Log in"
        assert title(editor.page()) == "Log in"


def test_guesses_are_limited_for_each_network(site, password):
    def editor(address):
        return Editor(site.api.base_url, headers={"X-Forwarded-For": address})

    for number in range(login.GUESSES.amount):
        assert login.WRONG in text_of(editor(f"2001:db8::{number}").log_in("guess"))
    assert login.TOO_MANY in text_of(editor("2001:db8::ff").log_in(password))
    assert title(editor("2001:db8:1::1").log_in(password)) == "Now"


def test_no_form_is_taken_without_its_own_token(site):
    editor, other = (logged_in(site.project, site.api.base_url) for _ in range(2))
    theirs = other.page().forms[0].fields["csrf_token"]
    for path in (path for method, path in CALLS if method == "POST"):
        for token in ({}, {"csrf_token": theirs}, {"csrf_token": "##é"}):
            answer = editor.post(path, data={"story": "story-1", **token})
            assert answer.status_code == 403 and session.FORGED in answer.text, path
    assert editor.post("/desk/block", files={"csrf_token": b"##"}).status_code == 403
    assert editor.post("/desk/block", data={"story": "x" * MAX_FORM_BYTES}).status_code == 413
    assert site.rows(schema.editorial_changes) == []


def test_a_login_ends_however_busy_its_editor_is(site, monkeypatch):
    editor = logged_in(site.project, site.api.base_url)
    page, began = editor.page(find="story-1"), time.time()

    class Clock:
        time = staticmethod(lambda: began + session.LOGIN_SECONDS + 1)

    monkeypatch.setattr(login, "time", Clock)
    assert login.EXPIRED in text_of(editor.press(page, "Block"))
    assert site.rows(schema.editorial_changes) == []


def test_a_cookie_that_was_changed_is_no_login(site):
    editor = logged_in(site.project, site.api.base_url)
    ((name, value),) = editor.cookies.items()
    for sent, expected in ((value, 200), (f"f{value[1:]}", 303), (value.split(".")[0], 303)):
        answer = site.public.get("/desk", headers={"Cookie": f"{name}={sent}"})
        assert answer.status_code == expected


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_cookie_and_the_headers(site, scheme):
    url = site.api.base_url.join("/desk/login")
    headers = httpx.get(url, headers={"X-Forwarded-Proto": scheme}, trust_env=False).headers
    flags = set(headers["set-cookie"].split("; "))
    assert {"httponly", "samesite=lax", "path=/desk"} < flags
    assert ("secure" in flags) == (scheme == "https")
    policy = headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert not re.search("unsafe|http", policy) and headers["cache-control"] == "no-store"


@pytest.mark.parametrize("back", ["//example.org", "https://example.org", "/desk/../v1", "/desk\n"])
def test_a_form_leads_back_only_to_the_desk(site, back):
    editor = logged_in(site.project, site.api.base_url)
    fields = dict(editor.page().forms[0].form_values()) | {"back": back, "story": "no such story"}
    answer = editor.post("/desk/block", data=fields, follow_redirects=False)
    assert answer.headers["location"] == "/desk"


def test_a_new_password_ends_every_login():
    assert KEYS.signing_key != session.Keys("site", "secret", ("token", "another")).signing_key


def test_a_password_is_the_same_however_it_was_typed_or_saved(tmp_path):
    assert KEYS.admit(" bla\u030abær pa\u030a taket\n") and not KEYS.admit("")
    (file := tmp_path / "password").write_bytes("\ufeffblåbær på taket\r\n".encode())
    assert KEYS.admit(find_password(file, "token"))


@pytest.mark.parametrize(
    "content",
    [
        b"short",
        b"the service's token",
        b"two lines\nof text",
        "blåbær på taket".encode("cp1252"),
    ],
)
def test_a_weak_or_unreadable_password_is_refused(tmp_path, content):
    (file := tmp_path / "password").write_bytes(content)
    with pytest.raises(CitydeskError, match="editors' password"):
        find_password(file, "the service's token")


def test_the_first_password_is_random_and_its_owner_s_alone(tmp_path):
    one, other = (find_password(tmp_path / name, "token") for name in "ab")
    assert other != one == find_password(tmp_path / "a", "token")
    assert (tmp_path / "a").stat().st_mode & 0o077 == 0
