from serving.editor import logged_in, text_of
from serving.live_site import live_site


def test_login(tmp_path):
    with live_site(tmp_path) as site:
        editor = logged_in(site.project, site.api.base_url)
        for path in ("", "/results", "/changes"):
            print(text_of(editor.page(path)))
        assert "--ink" in editor.get("/desk/style.css").text
        assert "Log in" in text_of(editor.press(editor.page(), "Log out"))
