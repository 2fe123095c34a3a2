"""What it means when a part of the service fails, and what mends it. The causes go to the log."""

from typing import NamedTuple


class Problem(NamedTuple):
    effect: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.effect} {self.remedy}"


_CHECK_STORE = "Check that the database is running, and that its disk has room."
_CHECK_FOLDER = "Check that the project's folder `.citydesk` can be written, and has room."
_CHECK_MLFLOW = "Check the MLflow server, or the project's folder `mlruns`."
_CHECK_SITE = "Check that the site is up, and that its firewall lets the service in."

CONSEQUENCES = {
    "store": Problem(
        "The store cannot be used. Writes are refused; recommendations go on.",
        f"{_CHECK_STORE} Meanwhile, `editorial.yaml` can still block a story.",
    ),
    "disk": Problem("The store's disk is full, and large writes are refused.", "Make room on it."),
    "clock": Problem(
        "The machine's clock has jumped, or the service was off for days. "
        "Old clicks are kept for a week longer.",
        "Check the machine's date and time. If they are right, this passes by itself.",
    ),
    "rules": Problem(
        "editorial.yaml pins or blocks an unknown story.",
        "`citydesk rules` names it. Correct that line, or remove it.",
    ),
    "boxes": Problem(
        "A box or a test names a ranker that does not load. The champion stands in for it.",
        "Stop that test, or give the box a `ranker` that `citydesk models` lists.",
    ),
    "limits": Problem(
        "The limits on each network address discard over a tenth of the page views.",
        "Behind a proxy, name it in `serving.proxies` in `params.yaml`, and restart the service.",
    ),
    "registry": Problem(
        "The registry is down or names no champion. The current model stays in service.",
        f"{_CHECK_MLFLOW} `citydesk models` shows what is wrong.",
    ),
    "tracking": Problem(
        "A test's figures cannot be sent to MLflow. The test goes on, and loses nothing.",
        _CHECK_MLFLOW,
    ),
    "champion": Problem(
        "The new champion does not load. The previous model stays in service.",
        "Roll back, or choose another version with `citydesk models promote`.",
    ),
    "retraining": Problem(
        "The last run failed, and will be tried again. The current model serves.",
        "Mend the cause, which is at the end of `.citydesk/retraining.log`.",
    ),
    "editorial": Problem(
        "editorial.yaml is missing, empty or broken. The previous rules stay in force.",
        "`citydesk rules` names the fault. Correct the file, or put it back.",
    ),
    "editorial_copy": Problem(
        "The rules are in force, but their copy for a restart cannot be saved.", _CHECK_FOLDER
    ),
    "feed": Problem(
        "The article feed cannot be read.", f"Check its address in `params.yaml`. {_CHECK_SITE}"
    ),
    "pages": Problem(
        "Stories' pages cannot be checked, so a deleted story may stay in the lists.",
        f"{_CHECK_SITE} Meanwhile, block any story that you delete.",
    ),
    "clicked": Problem(
        "Stories that no source lists cannot be added from their pages.", _CHECK_SITE
    ),
    "labels": Problem(
        "New articles cannot be labelled, and are served without a locality.",
        "Check the project's label files, and `labels` in `params.yaml`. The log names the fault.",
    ),
    "snapshot": Problem(
        "The snapshot cannot be saved, so the next start will be slow.", _CHECK_FOLDER
    ),
    "withdrawals": Problem(
        "A withdrawal by address cannot be stored under its story's id.", _CHECK_STORE
    ),
    "erasure": Problem(
        "An erased reader's rows cannot be removed from the store's write-ahead log.",
        "Close any other program that has the store open, and check that its disk has room.",
    ),
    "consent": Problem("Readers who withdrew their consent cannot be erased yet.", _CHECK_STORE),
    "expiry": Problem("Old clicks cannot be deleted from the store.", _CHECK_STORE),
}
