"""Clean clicks, written out as each analytics product would, with the noise of a real site.

The writers take events: reader, url, time, region, device, and is_view.
"""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

SITE = "riverton-post.example"
SPELLINGS = (
    "https://www.{site}{path}/",
    "http://{site}{path}",
    "https://{site}{path}?utm_source=newsletter&utm_medium=email",
    "https://www.{site}{path}/?fbclid=IwAR{row}#comments",
    "https://amp.{site}{path}/amp/",
)
SECTIONS = ("/", "/news/", "/tag/floods", "/?s=bridge", "/author/desk/page/2")
ROBOT_VIEWS = 32


def article_path(article):
    return f"/news/2026/03/story-number-{article}"


def noisy_events(clicks, seed=0, share=0.1):
    """The events, and how many of them must be dropped for each reason."""
    random = np.random.default_rng(seed)
    spellings = random.choice(SPELLINGS, len(clicks))
    views = pd.DataFrame(
        {
            "reader": clicks["reader_id"].astype(str),
            "url": [
                spelling.format(site=SITE, path=article_path(article), row=row)
                for row, (spelling, article) in enumerate(
                    zip(spellings, clicks["article_id"], strict=True)
                )
            ],
            "time": clicks["time"],
            "region": clicks["region"].astype(str),
            "device": clicks["device"].astype(str),
            "is_view": True,
        }
    )

    def some(rows=views, seconds=0):
        picked = rows.sample(frac=share, random_state=random)
        return picked.assign(time=picked["time"] + pd.Timedelta(seconds=seconds))

    sections = some(seconds=1)
    robot = views.iloc[[0] * ROBOT_VIEWS]
    noise = {
        "not a page view": some(seconds=15).assign(is_view=False),
        "no reader id": some().assign(reader=None),
        "home or section page": sections.assign(
            url=[f"https://{SITE}{path}" for path in random.choice(SECTIONS, len(sections))]
        ),
        "reload": some(views.drop_duplicates("reader", keep="last"), seconds=2),
        "repeated row": some(),
        "reader too fast to be human": robot.assign(
            reader="crawler",
            url=[f"https://{SITE}{article_path(row)}" for row in range(ROBOT_VIEWS)],
            time=views["time"].min() + pd.to_timedelta(np.arange(ROBOT_VIEWS), "s"),
        ),
    }
    events = pd.concat([views, *noise.values()]).sort_values("time", kind="stable")
    return events.reset_index(drop=True), {reason: len(rows) for reason, rows in noise.items()}


def _stamps(events):
    return events["time"].dt.tz_localize(None).astype(str)


def _epochs(events):
    return events["time"].dt.as_unit("us").astype("int64")


def _write_lines(records, path):
    text = "".join(json.dumps(record) + "\n" for record in records)
    path.write_bytes(gzip.compress(text.encode(), 1) if path.suffix == ".gz" else text.encode())


def _ga4_records(events, number):
    for event, time in zip(events.itertuples(), _epochs(events), strict=True):
        yield {
            "event_timestamp": number(time),
            "event_name": "page_view" if event.is_view else "scroll",
            "event_params": [
                {"key": "ga_session_number", "value": {"int_value": number(1)}},
                {"key": "page_location", "value": {"string_value": event.url}},
            ],
            **({} if pd.isna(event.reader) else {"user_pseudo_id": event.reader}),
            "device": {"category": event.device},
            "geo": {"region": event.region},
        }


def ga4_json(events, path):
    _write_lines(_ga4_records(events, number=str), path)  # BigQuery quotes its integers


def ga4_parquet(events, path):
    pq.write_table(pa.Table.from_struct_array(pa.array(list(_ga4_records(events, int)))), path)


def ga4_flat(events, path):
    columns = {
        "event_name": np.where(events["is_view"], "page_view", "user_engagement"),
        "event_timestamp": _epochs(events),
        "user_id": "",
        "user_pseudo_id": events["reader"],
        "page_location": events["url"],
        "geo_region": events["region"],
        "device_category": events["device"],
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def _snowplow(events):
    # Some events lack a derived time. Their collector time is then all there is.
    is_derived = events.index % 7 > 0
    late = events.assign(time=events["time"] + pd.to_timedelta(is_derived * 3, "s"))
    columns = {
        "collector_tstamp": _stamps(late),
        "domain_userid": events["reader"],
        "geo_region": events["region"],
        "page_url": events["url"],
        "dvce_type": events["device"],
        "derived_tstamp": _stamps(events).where(is_derived),
        "event_name": np.where(events["is_view"], "page_view", "page_ping"),
    }
    return pd.DataFrame(columns)


def snowplow(events, path):
    _snowplow(events).to_csv(path, sep="\t", index=False)


def snowplow_enriched(events, path):
    table = _snowplow(events).set_axis([3, 15, 19, 29, 101, 124, 126], axis=1)
    table.reindex(columns=range(131)).to_csv(path, sep="\t", index=False, header=False)


def parsely(events, path):
    records = (
        {
            "action": "pageview" if event.is_view else "heartbeat",
            "ts_action": time,
            "visitor_site_id": None if pd.isna(event.reader) else event.reader,
            "url": event.url,
            "metadata_canonical_url": event.url.partition("?")[0] if "story" in event.url else None,
            "ip_subdivision": event.region,
            "ua_devicetype": event.device,
        }
        for event, time in zip(events.itertuples(), _stamps(events), strict=True)
    )
    _write_lines(records, path)


def matomo(events, path):
    columns = {
        "idvisitor": events["reader"].fillna("NULL"),
        "server_time": _stamps(events),
        "name": events["url"].str.replace(r"^https?://(www\.)?", "", regex=True),
        "type": np.where(events["is_view"], 1, 10),
        "location_region": events["region"],
        "config_device_type": events["device"],
    }
    pd.DataFrame(columns).to_csv(path, index=False)


EXPORTS = {
    "ga4.jsonl": (ga4_json, "Google Analytics 4 (JSON Lines)"),
    "ga4.parquet": (ga4_parquet, "Google Analytics 4 (Parquet)"),
    "ga4-flat.csv": (ga4_flat, "Google Analytics 4 (CSV)"),
    "snowplow.tsv": (snowplow, "Snowplow (TSV)"),
    "snowplow-enriched.tsv": (snowplow_enriched, "Snowplow (TSV)"),
    "parsely.jsonl": (parsely, "Parse.ly (JSON Lines)"),
    "matomo.csv": (matomo, "Matomo (CSV)"),
}
