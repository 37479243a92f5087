site_name: exprser
site_description: Safe, readable and fast Python lambdas, on any machine
site_dir: build/site
strict: true
use_directory_urls: false
hooks: [tools/mkdocs_hooks.py]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false
extra_css: [site.css]

markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

nav:
  - Start:
      - Overview: README.md
      - install.md
      - tutorial.md
      - CHANGELOG.md
  - Write jobs:
      - messy-data.md
      - migrating.md
      - debugging.md
      - streams.md
      - kafka.md
      - parameters.md
      - tuning.md
  - Approve jobs:
      - review.md
      - lineage.md
      - findings.md
  - Run jobs elsewhere:
      - worker.md
      - worker-operations.md
      - pipes.md
      - hadoop.md
      - spark.md
  - Reference:
      - language.md
      - library.md
      - no-source.md
      - jobs.md
      - operators.md
      - formats.md
      - csv.md
      - output.md
      - cli.md
      - policy.md
      - api.md
      - errors.md
      - protocol.md
      - wire-format.md
      - checkpoint-format.md
  - How it works:
      - threat-model.md
      - budgets.md
      - confinement.md
      - columnar.md
      - performance.md
      - architecture.md
