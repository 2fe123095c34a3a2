# The settings of this project. One that you leave out has its default.
# Try a change without editing this file: citydesk run -S fusion.gated.epochs=6

seed: 0  # The same seed gives the same results

data:  # The newsroom's files
  clicks: null  # The click log: a file, a folder or a glob. None: what the service stores
  articles: null  # An article table, an RSS or Atom feed, or a WordPress address
  ebnerd: null  # An EB-NeRD download, in place of clicks and articles
  columns: {}  # The log's names for reader_id, article_id or url, time, and context columns
  article_columns: {}  # The article table's names for article_id, title, category, ...
  timezone: null  # The zone of times that name none, like Europe/Oslo. None: UTC
  dates: null  # How to read 03/04/2026: day_first or month_first
  encoding: utf-8  # The click log's text encoding
  article_encoding: utf-8  # The article table's text encoding
  article_pattern: null  # A regular expression found in the URLs of articles and of no other page
  skip_unreadable_times: false  # Count times that cannot be read and go on, instead of stopping
  made_up: false  # The readers are made up, like the demo's. Every result then says so

synthetic:  # The newspaper that stands in when there are no files
  scale: 1.0  # Multiplies articles and readers. 1 is the Syracuse log, 10 the 2025 one
  days: 120  # The length of the log. A day's volume stays
  audience: 1.0  # Multiplies readers alone, so that each article gets more clicks
  local_taste: 0.5  # How far local taste departs from general taste: 0 not at all, 1 entirely
  local_taste_by_category: {}  # Replaces local_taste in the categories named
  hide_labels: false  # Leave every locality empty, for the label stage to find

labels:  # Which articles are local
  home: null  # The home town, such as "Trondheim, Norway"
  scope: region  # What local means: town, region or country
  # Which of editors, keywords, llm and classifier may label
  steps: [editors, keywords, llm, classifier]
  editors:
    sections: {}  # Category, subcategory or category/subcategory to local or nonlocal
    tags: {}  # Tag to local or nonlocal
    url_folders: {}  # Folder of the URL, such as news/world, to local or nonlocal
  keywords:
    fields: [title, subtitle]  # Where to look, in order. The first field with a term in it decides
    gazetteer: true  # Add the names of places near and far from home
    radius_km: null  # How far local reaches. Unset: 20 for a town, 120 for a region
  llm:
    url: null  # An OpenAI-compatible server, such as http://localhost:11434/v1
    model: null  # The model's name on that server
    connections: 8  # Requests in flight at once
    timeout_seconds: 120.0  # How long to wait for one answer
    retries: 4  # Further tries after a time-out, a 429 or a 5xx
    context_tokens: 4096  # The server's context. Articles are shortened to fit it
    max_tokens: 48  # The longest answer
    reasoning_effort: null  # Passed to reasoning models. On Ollama, 'none' turns reasoning off
    audit: 200  # Articles with an editor's label that are asked too, as a check
    max_same_share: 0.95  # Stop if a larger share of the answers is one label
  classifier:
    min_examples: 30  # Labels of each kind needed to train
    min_balanced_accuracy: 0.55  # What it must reach on held-out labels to be used
    min_confidence: 0.5  # A less confident guess leaves the article unlabelled
    sentence_model: null  # A sentence-transformers model to add. Needs citydesk[sentences]
  doubtful: 200  # Articles in the list for an editor to check

windows:  # How the log is cut by time
  fusion_clicks: 400000  # Clicks that the fusion window wants
  fusion_days: 14.0  # The fusion window's greatest length
  holdout_clicks: 25000  # Clicks that the validation and the test window each want
  holdout_days: 5.0  # The greatest length of each of those two

segments:  # Which categories and localities get experts
  categories: 10  # How many of the most-read categories get experts of their own
  min_clicks: 500  # A segment with fewer clicks gets no expert

validation:  # Checks on the data, before any training
  drift: 0.1  # A share that moves this far from the train window's is drift
  divergence: 0.25  # So is a mix with this Kullback-Leibler divergence from it
  stop_on_drift: false  # Whether drift stops the run, or is reported
  steady_share: 0.01  # What has this share on most days may not vanish
  unknown_jump: 0.25  # The most that the share of unknown articles may rise
  least_volume: 0.1  # The least share of a usual day's clicks that a recent day may have

tuning:  # Optuna's searches for better settings
  trials: null  # SASRec's trials in the pipeline. null: 4, or none on a small log
  gated_trials: 0  # The gated ranker's trials in the pipeline
  jobs: 2  # Trials that run side by side, in rounds of this size
  space:  # A range or choices for settings of experts.sasrec, and of fusion.gated
    learning_rate: {low: 0.001, high: 0.02, log: true}
    dropout: {low: 0.0, high: 0.3, log: false}
    weight_decay: {low: 0.001, high: 0.3, log: true}
    dimension: [32, 64]
    blocks: [1, 2]
    batch: [8, 16, 32]
    epochs: {low: 1, high: 4, log: false}
    gated.learning_rate: {low: 0.002, high: 0.02, log: true}
    gated.weight_decay: {low: 0.05, high: 3.0, log: true}
    gated.width: [16, 32, 64]
    gated.batch: [64, 128, 256]
    gated.epochs: {low: 2, high: 8, log: false}

experts:  # The models that score articles
  # Click columns known before the click. referrer is read from earlier clicks
  context: [region, device, referrer]
  sasrec:
    keyed_by: content  # id is the paper's model; content can also score a fresh article
    dimension: 64  # Width of article and reader vectors
    blocks: 2  # Self-attention blocks
    attention_heads: 1  # Attention heads in each block
    length: 50  # How many of a reader's clicks it reads
    dropout: 0.1  # Dropout rate
    loss: softmax  # bce, with one negative, is the original loss
    negatives: 1024  # Keyed by id: articles in the softmax; a larger catalogue is sampled
    learning_rate: 0.004  # Peak of the one-cycle schedule
    weight_decay: 0.01  # AdamW's weight decay
    batch: 16  # Sequences of `length` clicks in a step
    epochs: 2  # Passes over the training clicks
    stop_after: null  # End after this epoch of the schedule. A search sets its best one
    most_clicks: 300000  # It trains on this many, the newest
    sentence_model: null  # A sentence-transformers model that embeds headlines (extra: sentences)
  sknn:
    neighbours: 20  # The most similar sessions that vote
    sample: 1000  # The most recent sessions that are compared

fusion:  # The models that join the experts' scores
  candidates: 80  # Articles scored for each question
  gated:
    questions: 120000  # The most questions that it trains on
    candidates: 40  # Of a question in training: the first, and a sample of the rest
    width: 32  # Width of the hidden layers
    epochs: 4  # Passes over the questions
    batch: 64  # Questions in a step
    learning_rate: 0.006  # Peak of the one-cycle schedule
    weight_decay: 0.2  # AdamW's weight decay. Few clicks get more
    head_start: 0.0  # Added to the score of the most-read story, to favour it
    without: []  # Families left out, for an ablation
  mlp:
    questions: 8000  # The most questions that it trains on
    width: 64  # Width of the hidden layer
    negatives: 20  # Sampled negatives for each click
    epochs: 10  # Passes over the questions
    learning_rate: 0.01  # Peak of the one-cycle schedule

evaluation:  # Replay
  questions: 10000  # The most questions asked in the validation and the test window

serving:  # The HTTP service
  store: null  # A PostgreSQL URL without its password. Empty: SQLite in .citydesk/
  keep_days: 90.0  # Days after its arrival that the store deletes a click
  train_on_store: true  # Train on the store's clicks and articles as well as on the files
  retrain: false  # Run as soon as there are enough clicks, when they double, and nightly
  champion_seconds: 5.0  # Seconds between two looks at the registry for a new champion
  feed: null  # A feed or a WordPress address to poll. Empty: data.articles, if an address
  feed_seconds: 60.0  # Seconds between two polls of the feed
  hosts: []  # Hosts of the stories' pages, like example.com, if the feed is not there
  origins: []  # The sites that may show the box. Empty: those of the feed and the hosts
  proxies: []  # Addresses or networks of the proxies whose X-Forwarded-For is believed

compute:  # Where the work is done
  device: auto  # auto trains on a GPU where there is one. Or cpu, or cuda
  workers: null  # Local processes. null: one for each core
  scheduler: null  # A Dask scheduler to use instead, such as tcp://HOST:8786

tracking:  # MLflow
  uri: null  # An MLflow server. null: mlruns/. MLFLOW_TRACKING_URI overrides both
  experiment: citydesk  # The experiment for the runs
  model: citydesk  # The model's name in the registry
