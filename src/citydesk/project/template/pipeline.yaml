# `citydesk run`, `dvc repro` and `dvc exp run` all run this pipeline.
#
# The first stage writes what DVC cannot see into artifacts/inputs:
#   code/STAGE      a hash of all the citydesk code that the stage imports
#   params/SECTION  a section of params.yaml, with its defaults filled in
# Each later stage names those that it reads, and reruns only when one of them changes.
stages:
  fingerprint:
    cmd: python -m citydesk.pipelines.fingerprint
    always_changed: true
    outs:
      - artifacts/inputs

  ingest:
    cmd: python -m citydesk.pipelines.ingest
    deps:
      - artifacts/inputs/code/ingest
      - artifacts/inputs/params/seed
      - artifacts/inputs/params/data
      - artifacts/inputs/params/synthetic
      - artifacts/inputs/params/experts.context
      - artifacts/inputs/files # the sizes and times of the newsroom's files
      - artifacts/inputs/served # the version of the service's store
    outs:
      - artifacts/data

  label:
    cmd: python -m citydesk.pipelines.label
    deps:
      - artifacts/inputs/code/label
      - artifacts/inputs/params/data
      - artifacts/inputs/params/synthetic
      - artifacts/inputs/params/labels
      - artifacts/inputs/desk-corrections.csv # the localities that editors settled at the desk
      - artifacts/data/clicks.parquet
      - artifacts/data/articles.parquet
      - labelling
    outs:
      - artifacts/labels
      - artifacts/records/label
      - reports/doubtful.csv

  validate:
    cmd: python -m citydesk.pipelines.validate
    deps:
      - artifacts/inputs/code/validate
      - artifacts/inputs/params/windows
      - artifacts/inputs/params/validation
      - artifacts/data/clicks.parquet
      - artifacts/labels/articles.parquet
    outs:
      - artifacts/windows.json
      - artifacts/records/validate
      - reports/validation.json

  tune:
    cmd: python -m citydesk.pipelines.tune
    deps:
      - artifacts/inputs/code/tune
      - artifacts/inputs/params/seed
      - artifacts/inputs/params/segments
      - artifacts/inputs/params/experts
      - artifacts/inputs/params/tuning
      - artifacts/inputs/findings # what `citydesk tune` found
      - artifacts/data/clicks.parquet
      - artifacts/labels/articles.parquet
      - artifacts/windows.json
    outs:
      - artifacts/tuned.json
      - artifacts/tuning
      - artifacts/records/tune

  experts:
    cmd: python -m citydesk.pipelines.experts
    deps:
      - artifacts/inputs/code/experts
      - artifacts/inputs/params/seed
      - artifacts/inputs/params/segments
      - artifacts/inputs/params/experts
      - artifacts/data/clicks.parquet
      - artifacts/labels/articles.parquet
      - artifacts/windows.json
      - artifacts/tuned.json
    outs:
      - artifacts/experts
      - artifacts/records/experts

  fusion:
    cmd: python -m citydesk.pipelines.fusion
    deps:
      - artifacts/inputs/code/fusion
      - artifacts/inputs/params/seed
      - artifacts/inputs/params/experts.context
      - artifacts/inputs/params/fusion
      - artifacts/inputs/params/tuning.gated
      - artifacts/inputs/findings
      - artifacts/inputs/own_experts
      - artifacts/data/clicks.parquet
      - artifacts/labels/articles.parquet
      - artifacts/windows.json
      - artifacts/experts
    outs:
      - artifacts/fusions
      - artifacts/records/fusion

  evaluate:
    cmd: python -m citydesk.pipelines.evaluate
    deps:
      - artifacts/inputs/code/evaluate
      - artifacts/inputs/params/seed
      - artifacts/inputs/params/experts.context
      - artifacts/inputs/params/fusion
      - artifacts/inputs/own_experts
      - artifacts/inputs/params/evaluation
      - artifacts/data/clicks.parquet
      - artifacts/labels/articles.parquet
      - artifacts/windows.json
      - artifacts/experts
      - artifacts/fusions
    outs:
      - artifacts/bundles
      - artifacts/records/evaluate
      - reports/leaderboard.csv
      - reports/slices.csv
      - reports/leaderboard-page-load.csv
      - reports/slices-page-load.csv
      - reports/insights.json
    metrics:
      - reports/metrics.json

  register:
    cmd: python -m citydesk.pipelines.register
    deps:
      - artifacts/inputs/code/register
      - artifacts/inputs/params/tracking
      - artifacts/inputs/store # changes when mlruns/ is moved or deleted
      - artifacts/inputs/experiment # an experiment replaces no champion
      - artifacts/data/clicks.parquet
      - artifacts/labels/articles.parquet
      - artifacts/bundles
      - artifacts/records/label
      - artifacts/records/validate
      - artifacts/records/tune
      - artifacts/records/experts
      - artifacts/records/fusion
      - artifacts/records/evaluate
    outs:
      - reports/curves.csv
      - reports/registration.json:
          persist: true # so that DVC never restores it in place of asking the registry

  report:
    cmd: python -m citydesk.pipelines.report
    deps:
      - artifacts/inputs/code/report
      - artifacts/inputs/news # a study, or a champion chosen by hand
      - artifacts/data/ingest.json
      - artifacts/labels/summary.json
      - reports/validation.json
      - reports/leaderboard.csv
      - reports/slices.csv
      - reports/leaderboard-page-load.csv
      - reports/slices-page-load.csv
      - reports/insights.json
      - reports/registration.json
    outs:
      - reports/report.html:
          persist: true # so that DVC never restores a page that names a former champion

params:
  - params.yaml

plots:
  - Leaderboard:
      template: .dvc/plots/leaderboard.json
      x: mrr_at_10
      y:
        reports/leaderboard.csv: model
      title: MRR@10 on the test window, in replay
  - Loss:
      template: .dvc/plots/curves.json
      x: step
      y:
        reports/curves.csv: loss
      title: Training loss
