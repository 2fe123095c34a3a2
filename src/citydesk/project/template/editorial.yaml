# The editors' rules. A running service follows this file as soon as it is saved.
# Take the # from the start of a line to use it. An article is named by its id or its URL.

# pins:
#   - {article: https://example.org/news/flood-warning, place: 1, until: 2030-03-04T18:00+01:00}

# block:                      # beats every other rule
#   articles: [12345]
#   categories: [obituaries]
#   urls: [/sponsored/]       # anywhere in the URL; * stands for any text

# max_age_hours:
#   sports: 48
#   default: 168              # every other category

# min_local_share: 0.3

# max_per_category:
#   default: 4

# boxes:                      # <citydesk-box name="more-local">
#   default: {heading: Read next, length: 4, layout: list}
#   more-local: {heading: More local news, layout: grid, locality: local, max_age_hours: 72}
