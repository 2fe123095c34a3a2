from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from citydesk.data.tables import timestamps
from citydesk.errors import CitydeskError
from citydesk.ingest.formats import delimited
from citydesk.ingest.formats.table import Origin
from citydesk.ingest.settings import SourceSettings
from citydesk.ingest.times import TimeParser
from citydesk.ingest.timezones import to_utc

MOMENT = pd.Timestamp("2026-03-14T21:30:00Z")
SPELLINGS = [
    "2026-03-14T21:30:00Z",
    "2026-03-14 21:30",
    "2026-03-14 21:30:00.000000000 UTC",
    "2026-03-14 21:30:00 UTC",
    "2026-03-15T03:00:00+05:30",
    "2026-03-14 18:30:00 -0300",
    "2026-03-14T22:30:00+01:00[Europe/Oslo]",
    "2026/3/14 21:30",
    "14.03.2026 21.30",
    "14/03/26 21:30:00,000",
    "3/14/2026 9:30\u202fPM",
    "March 14th, 2026 at 9:30 p.m.",
    "14-Mar-26 21:30",
    "Sat, 14 Mar 2026 17:30:00 EDT",
    "Sat Mar 14 21:30:00 UTC 2026",
    "Sun, 15 Mar 2026 08:30:00 AEDT",
    "14 Mar 2026 18:00 NST",
    "March 14, 2026 5:30 p.m. ET",
    "2026-03-14 22:30:00 Europe/Oslo",
    "Sat Mar 14 2026 22:30:00 GMT+0100 (Central European Standard Time)",
    "14/Mar/2026:21:30:00 +0000",
    "20260314T213000Z",
    "20260314213000",
    "202603142130",
    "1773523800",
    "1773523800.0",
    "1773523800000",
    "1773523800000000",
    "1773523800000000000",
    "46095.895833333336",
]


def parse(texts, **settings):
    values, settings = pa.array(texts), SourceSettings(**settings)
    times = TimeParser(settings, lambda: [values]).parse(values, Origin(Path("log.csv")))
    moments, notes = to_utc(times, settings.timezone)
    return timestamps(moments).tolist(), notes


@pytest.mark.parametrize("text", SPELLINGS)
def test_the_usual_spellings(text):
    assert parse([text])[0] == [MOMENT]


def test_spellings_may_be_mixed():
    texts = [text for text in SPELLINGS if not text.startswith("3/14")]
    assert parse([*texts, "", "NULL"])[0] == [MOMENT] * len(texts) + [pd.NaT] * 2


@pytest.mark.parametrize(
    "pattern", ["%d.%m.%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S %z"]
)
def test_what_strftime_writes_is_read_back(pattern):
    seconds = np.random.default_rng(0).integers(10**9, 2 * 10**9, size=200)
    moments = pd.to_datetime(seconds, unit="s", utc=True)
    assert parse(moments.strftime(pattern).tolist())[0] == moments.tolist()


@pytest.mark.parametrize(
    "text",
    ["2026-02-30 10:00", "14/14/2026 10:00", "2026-03-14 25:00", "10:00", "1.77E+12", "12", "mars"],
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(CitydeskError, match="cannot be read as a time"):
        parse([text], dates="day_first")


def test_an_ambiguous_date_names_the_setting():
    with pytest.raises(CitydeskError, match=r"(?s)03/04/2026.*data\.dates"):
        parse(["03/04/2026 10:00"])
    assert parse(["03/04/2026 10:00"], dates="day_first")[0][0].month == 4
    assert parse(["03/04/2026 10:00"], dates="month_first")[0][0].month == 3


def test_a_date_at_the_end_of_the_log_settles_those_before(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 128)
    rows = "".join(f"{day},a,{day:02}/04/2026,10:00\n" for day in range(1, 14))
    clicks, _, summary = read("reader_id,article_id,date,time\n" + rows)
    assert clicks["time"].tolist() == pd.date_range("2026-04-01T10:00Z", periods=13).tolist()
    assert "day first, as 13/04/2026 shows" in str(summary)


def test_unreadable_times_can_be_counted_instead(read):
    summary = read("user,item,ts\nr,a,1773523800\nr,b,soon\n", skip_unreadable_times=True).summary
    assert (summary.rows_kept, summary.dropped["unreadable time"].rows) == (1, 1)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("day", ["2026-03-28", "2026-10-24"])
def test_a_sorted_log_crosses_the_change_of_clocks(day, direction):
    moments = pd.date_range(f"{day}T22:00Z", periods=30, freq="13min")[::direction]
    wall = moments.tz_convert("Europe/Oslo").strftime("%F %T").tolist()
    assert parse(wall, timezone="Europe/Oslo") == (moments.tolist(), [])


def test_what_is_assumed_is_said():
    times, notes = parse(["2026-10-25 02:30"], timezone="Europe/Oslo")
    assert times == [pd.Timestamp("2026-10-25T00:30Z")]
    assert "hour that came twice" in notes[0]
    assert "data.timezone" in parse(["2026-10-25 02:30"])[1][0]


@pytest.mark.parametrize(
    ("text", "timezone"),
    [
        ("15 Mar 2026 03:00 IST", "Asia/Kolkata"),
        ("14 Mar 2026 23:30 IST", "Asia/Jerusalem"),
        ("15 Mar 2026 05:30 CST", "Asia/Shanghai"),
        ("14 Mar 2026 15:30 CST", "America/Chicago"),
        ("15 Mar 2026 03:30 BST", "Asia/Dhaka"),
        ("15 Mar 2026 00:30 AST", "Asia/Riyadh"),
    ],
)
def test_the_newsrooms_zone_settles_a_name_that_zones_share(text, timezone):
    assert parse([text], timezone=timezone)[0] == [MOMENT]


def test_a_name_that_zones_share_is_never_guessed_in_silence(read):
    with pytest.raises(CitydeskError, match=r"(?s)line 2: IST.*data\.timezone"):
        read("user,item,ts\nr,a,14 Mar 2026 12:00 IST\n", timezone="Europe/Oslo")
    summary = read("user,item,ts\nr,a,14 Mar 2026 15:30 CST\n").summary
    assert summary.first == MOMENT
    assert "read as the North American one" in str(summary)


def test_the_hour_that_was_skipped():
    times, _ = parse(["2026-03-29 02:30"], timezone="Europe/Oslo")
    assert times == [pd.Timestamp("2026-03-29T01:30Z")]
