"""An editor at the desk, who fills in its forms as a browser would."""

import httpx
from lxml import html


class Editor(httpx.Client):
    def __init__(self, address, **options):
        options = {"timeout": 60, "trust_env": False, "follow_redirects": True} | options
        super().__init__(base_url=address, **options)

    def log_in(self, password):
        return self.submit(self.page("/login").forms[0], password=password)

    def page(self, path="", **query):
        return html.fromstring(self.get(f"/desk{path}", params=query).raise_for_status().text)

    def submit(self, form, **fields):
        """Gives the page that the form leads to."""
        answer = self.post(form.action, data=dict(form.form_values()) | fields)
        assert answer.status_code != 500
        return html.fromstring(answer.text)

    def press(self, page, *words, **fields):
        """The page's first button that has all these words."""
        button = next(b for b in page.iter("button") if all(w in text_of(b) for w in words))
        own = {button.get("name"): button.get("value")} if button.get("name") else {}
        return self.submit(next(button.iterancestors("form")), **own | fields)


def text_of(element):
    return " ".join(element.text_content().split())


def logged_in(project, address):
    editor = Editor(address)
    editor.log_in(project.password.read_text().strip())
    return editor
