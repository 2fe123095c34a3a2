# The two papers' studies: `citydesk study fusion` and `citydesk study locality`.
# They stand in a file of their own so that a plain `dvc repro` leaves them out.
stages:
  fusion:
    wdir: ..
    cmd: python -m citydesk.pipelines.study_fusion
    deps:
      - artifacts/inputs/code/study_fusion
      - artifacts/inputs/params/seed
      - artifacts/inputs/params/segments
      - artifacts/inputs/params/tuning
      - artifacts/inputs/params/studies.fusion
      - artifacts/data/clicks.parquet
      - artifacts/labels/articles.parquet
    outs:
      - artifacts/records/study_fusion
      - reports/study-fusion.csv
      - reports/study-fusion-ablation.csv
      - reports/study-fusion.md

  publish_fusion:
    wdir: ..
    cmd: python -m citydesk.pipelines.publish study_fusion
    deps:
      - artifacts/inputs/params/tracking
      - artifacts/inputs/store
      - artifacts/records/study_fusion

  locality:
    wdir: ..
    cmd: python -m citydesk.pipelines.study_locality
    deps:
      - artifacts/inputs/code/study_locality
      - artifacts/inputs/params/seed
      - artifacts/inputs/params/segments
      - artifacts/inputs/params/studies.locality
      - artifacts/data/clicks.parquet
      - artifacts/labels/articles.parquet
    outs:
      - artifacts/records/study_locality
      - reports/study-locality.csv
      - reports/study-locality-verdicts.csv
      - reports/study-locality.md

  publish_locality:
    wdir: ..
    cmd: python -m citydesk.pipelines.publish study_locality
    deps:
      - artifacts/inputs/params/tracking
      - artifacts/inputs/store
      - artifacts/records/study_locality
