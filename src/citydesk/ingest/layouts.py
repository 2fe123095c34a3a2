"""Which column means what, in an article table and in each export of clicks that we know."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from citydesk.errors import CitydeskError
from citydesk.ingest.access import PAYWALL_NAMES, TIER_NAMES
from citydesk.ingest.formats.table import SourceTable, name_key, plain_name, shorten

# Beside these, a role is an article's column or else a context column.
ROW_ROLES = ("reader_id", "article_id", "time", "date", "event", "parameter")
ORDER_ROLES = ("batch_page_id", "batch_ordering_id", "batch_event_index")
ARTICLE_ROLES = ("url", "category", "subcategory", "locality", "title", "published_at")


@dataclass(frozen=True)
class Layout:
    """`roles` gives each role's columns, best first. `keep` gives a role's wanted values."""

    name: str
    roles: Mapping[str, tuple[str, ...]]
    keep: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    markers: tuple[str, ...] = ()  # the export is known by its reader's column, and by these
    is_export: bool = True  # its times are UTC, and its NULL is no id

    def fits(self, table: SourceTable) -> bool:
        present = name_keys(table.columns)
        has_reader = bool(name_keys(self.roles["reader_id"]) & present)
        return has_reader and name_keys(self.markers) <= present


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_URL_NAMES = _names(
    "url page_url page_location canonical_url article_url link permalink page_path path page"
)
_ID_NAMES = _names("article_id item_id story_id post_id content_id news_id click_article_id")

GA4 = Layout(
    "Google Analytics 4",
    markers=("event_timestamp",),
    roles={
        "reader_id": ("user_pseudo_id",),
        "time": ("event_timestamp",),
        "url": _names(
            "event_params.page_location page_location page_url page_path url "
            "event_params.value.string_value value.string_value string_value event_params"
        ),
        "event": ("event_name",),
        "parameter": ("event_params.key", "key"),  # flattened to one row per parameter
        "region": ("geo.region", "region"),
        "device": ("device.category", "device"),
        **{role: (role,) for role in ORDER_ROLES},
    },
    keep={"event": ("page_view",), "parameter": ("page_location",)},
)
SNOWPLOW = Layout(
    "Snowplow",
    roles={
        "reader_id": ("domain_userid",),
        "time": ("derived_tstamp", "collector_tstamp"),
        "url": ("page_url", "page_urlpath"),
        "event": ("event_name", "event"),
        "region": ("geo_region", "geo_region_name"),
        "device": ("dvce_type",),
    },
    keep={"event": ("page_view",)},
)
PARSELY = Layout(
    "Parse.ly",
    roles={
        "reader_id": ("visitor_site_id",),
        "time": ("ts_action",),
        "url": ("metadata_canonical_url", "url"),
        "event": ("action",),
        "region": ("ip_subdivision",),
        "device": ("ua_devicetype",),
        "category": ("metadata_section",),
        "title": ("metadata_title",),
        "published_at": ("metadata_pub_date_tmsp",),
    },
    keep={"event": ("pageview",)},
)
MATOMO = Layout(
    "Matomo",
    markers=("server_time",),
    roles={
        "reader_id": ("idvisitor", "hex(idvisitor)"),
        "time": ("server_time",),
        "url": ("name", "url"),
        "event": ("type",),
        "region": ("location_region",),
        "device": ("config_device_type",),
    },
    keep={"event": ("1",)},
)
PLAIN = Layout(
    "click table",
    roles={
        "reader_id": _names(
            "reader_id reader visitor_id anonymous_id client_id cookie_id user_pseudo_id user_id "
            "user visitor uid distinct_id subscriber_id customer_id"
        ),
        "article_id": (*_ID_NAMES, "article", "item"),
        "url": _URL_NAMES,
        "time": _names(
            "timestamp datetime time time_utc timestamp_utc timestamp_ms ts event_time "
            "event_timestamp click_time click_timestamp clicked_at viewed_at read_at server_time "
            "created_at date"
        ),
        "date": ("date",),
        "event": ("event_name", "event_type", "event", "action"),
        "region": ("region", "geo.region", "click_region"),
        "device": ("device", "device_type", "device.category"),
        "category": ("category", "section"),
        **{role: (role,) for role in ("subcategory", "locality", "title", "published_at")},
    },
    keep={"event": _names("page_view page view click read open article_view article_click")},
    is_export=False,
)
ARTICLE_TABLE = {
    "article_id": (*_ID_NAMES, "id", "guid"),
    "url": _URL_NAMES,
    "title": ("title", "headline", "title.rendered", "post_title", "heading"),
    "subtitle": _names(
        "subtitle standfirst summary excerpt excerpt.rendered post_excerpt description abstract "
        "lead"
    ),
    "body": ("body", "text", "content", "content.rendered", "post_content"),
    "category": ("category", "section", "categories", "category_name", "category_id"),
    "subcategory": ("subcategory", "subsection"),
    "locality": ("locality",),
    "locality_source": ("locality_source",),
    "tags": ("tags", "keywords", "topics"),
    "status": ("status", "post_status", "visibility"),
    "post_type": ("post_type",),
    "password": _names(
        "password post_password content.protected excerpt.protected protected is_protected "
        "password_protected has_password"
    ),
    "image": _names(
        "image image_url image.url image.src image_link featured_image featured_image_url "
        "feature_image lead_image main_image cover_image hero_image top_image og_image "
        "_embedded.wp:featuredmedia jetpack_featured_media_url featured_media_src_url "
        "yoast_head_json.og_image thumbnail thumbnail_url photo photo_url picture picture_url "
        "img img_url images"
    ),
    "paywalled": (*PAYWALL_NAMES, *TIER_NAMES),
    "published_at": _names(
        "published_at published published_time published_date publish_date publish_time "
        "publication_date date_published pub_date date_gmt post_date_gmt post_date date created_at"
    ),
}
_EXPORTS = (GA4, SNOWPLOW, PARSELY, MATOMO)
_ONLY_IN_EXPORTS = frozenset(
    map(name_key, ("event_params.page_location", "collector_tstamp", "derived_tstamp", "ts_action"))
)
_TOTALS = _names(
    "views page_views unique_page_views screen_page_views users active_users total_users "
    "visitors unique_visitors visits sessions nb_hits hits clicks count total reads readers"
)


def name_keys(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(name_key, names))


_LAYOUTS = (*_EXPORTS, PLAIN)
TOTAL_NAMES = name_keys(_TOTALS)
READER_NAMES = name_keys(name for layout in _LAYOUTS for name in layout.roles["reader_id"])
ARTICLE_NAMES = name_keys(name for names in ARTICLE_TABLE.values() for name in names)
CLICK_NAMES = TOTAL_NAMES | name_keys(
    name for layout in _LAYOUTS for names in layout.roles.values() for name in names
)


def match_columns(
    table: SourceTable, roles: Mapping[str, Sequence[str]], chosen: Mapping[str, str], setting: str
) -> dict[str, tuple[str, ...]]:
    """The file's columns for each role. The user's choice wins, and "" turns a role off."""
    by_key = {name_key(column): column for column in reversed(table.columns)}
    free = by_key.keys() - name_keys(chosen.values())
    found = {
        role: tuple(by_key[key] for key in map(name_key, names) if key in free)
        for role, names in roles.items()
    }
    for role, name in chosen.items():
        column = name if name in table.columns else by_key.get(name_key(name))
        if name and not column:
            raise CitydeskError(
                f"{table.path.name} has no column '{name}' (found: {column_list(table)}).\n"
                f"Correct {setting}.{role}."
            )
        found[role] = (column,) if name and column else ()
    return {role: columns for role, columns in found.items() if columns}


def column_list(table: SourceTable) -> str:
    return shorten(", ".join(table.columns)) or "none"


def may_be_export(table: SourceTable) -> bool:
    """It has an export's own columns, though perhaps not its reader's."""
    return bool(_ONLY_IN_EXPORTS & name_keys(table.columns))


def recognise(table: SourceTable, chosen: Mapping[str, str]) -> Layout:
    """The layout, with only the roles and the columns that the file has."""
    layout = next((export for export in _EXPORTS if export.fits(table)), PLAIN)
    roles = match_columns(table, layout.roles, chosen, "data.columns")
    _require_roles(table, roles)
    if not layout.is_export:
        roles = {role: columns[:1] for role, columns in roles.items()}
        used = {column for columns in roles.values() for column in columns}
        spare = {plain_name(c): (c,) for c in table.columns if c not in used and "#" not in c}
        reserved = {"", *ROW_ROLES, *ORDER_ROLES, *ARTICLE_ROLES, *chosen}
        roles |= {name: c for name, c in spare.items() if name not in {*reserved, *roles}}
    return replace(layout, roles=roles)


def _require_roles(table: SourceTable, roles: Mapping[str, object]) -> None:
    name = table.path.name
    if "reader_id" not in roles and TOTAL_NAMES & name_keys(table.columns):
        raise CitydeskError(
            f"{name} is a report of totals: it does not say which reader read what.\n"
            "Export one row per page view: GA4's BigQuery export, Snowplow's events, "
            "Parse.ly's Data Pipeline or Matomo's log tables."
        )
    for role, stand_in in (("reader_id", ""), ("article_id", "url"), ("time", "")):
        if role not in roles and stand_in not in roles:
            raise CitydeskError(
                f"{name} has no column for {role}{stand_in and ' or url'} "
                f"(found: {column_list(table)}).\n"
                "A log has a reader, an article and a time in each row. "
                f"Name the column in data.columns.{role}."
            )
