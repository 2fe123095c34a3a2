"""What a source said in earlier runs: where each story was, and which posts WordPress listed."""

from pathlib import Path

import pandas as pd
from filelock import FileLock

from citydesk.ingest.archives import ARCHIVE_FOLDER, read_archive, write_archive
from citydesk.ingest.stories import as_known, completed

_COLUMNS = ["article_id", "url", "addresses", "title", "category", "subcategory", "published_at"]


class StoryArchive:
    def __init__(self, root: Path, is_wordpress: bool) -> None:
        self._path = root / ARCHIVE_FOLDER / "addresses" / "stories.parquet"
        self._is_wordpress = is_wordpress

    def recall(self, published: pd.DataFrame) -> pd.DataFrame:
        """The stories under the ids that they had, with their earlier addresses and a status.

        A post that WordPress no longer lists is among them, as unpublished.
        """
        stories = completed(published)
        if not self._path.exists():
            return stories
        earlier = self._read()
        stories = as_known(stories, earlier)
        gone = earlier[earlier["is_wordpress"] & ~earlier["article_id"].isin(stories["article_id"])]
        if gone.empty or not self._is_wordpress:
            return stories
        gone = gone[_COLUMNS].assign(status="unpublished")
        return completed(pd.concat([gone, stories], ignore_index=True)[stories.columns])

    def update(self, stories: pd.DataFrame) -> None:
        """Takes what `recall` gave, so that no address comes from a reader."""
        rows = stories.loc[stories["url"] != "", _COLUMNS].assign(is_wordpress=self._is_wordpress)
        if rows.empty:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._path.with_suffix(".lock")):  # experiments may run side by side
            if self._path.exists():
                rows = pd.concat([self._read(), rows]).drop_duplicates("article_id", keep="last")
            write_archive(rows, self._path)

    def _read(self) -> pd.DataFrame:
        return read_archive(self._path, "the stories' earlier addresses")
