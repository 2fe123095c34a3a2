"""A service that asks its site when a test says so, and at no other time."""

import asyncio
from contextlib import contextmanager

from serving.newsroom import new_name

from citydesk.recommender.request import Request
from citydesk.serving import normalise
from citydesk.serving.messages import ArticleRow, ClickRow
from citydesk.serving.polling.tasks import SiteTasks
from citydesk.serving.service import Service
from citydesk.store.rows import Writes


class PolledService:
    def __init__(self, project, runner):
        self.service, self.run = Service(project), runner.run
        self.catalogue = self.service.live.model.catalogue
        self.restart_polling()

    def restart_polling(self):
        self.tasks = SiteTasks(self.service)

    def ask_site(self):
        """One round of every task. Gives the parts that failed."""
        for part, _, job in self.tasks.jobs():
            with self.service.problems.watching(part):
                self.run(job())
        return set(self.service.problems)

    def stories(self, category="Harbour"):
        query = Request(category=category, k=100)
        answer = self.run(self.service.recommend(query))
        return {article["article_id"]: article for article in answer["articles"]}

    def listed(self, category="Harbour"):
        return set(self.stories(category))

    def post(self, **columns):
        rows = [ArticleRow(**{"category": "Harbour"} | columns)]
        self.write(articles=normalise.stored_articles(rows, self.service.live))

    def click(self, *urls, readers=3):
        rows = [ClickRow(reader_id=new_name(), url=url) for url in urls for _ in range(readers)]
        self.write(clicks=[*filter(None, normalise.stored_clicks(rows, self.service.live, None))])

    def write(self, **writes):
        self.run(self.service.write(Writes(**writes)))


@contextmanager
def polled_service(project):
    with asyncio.Runner() as runner:
        polled = PolledService(project, runner)
        following = runner.get_loop().create_task(polled.service.follow_store())
        yield polled
        following.cancel()
    polled.service.store.close()
