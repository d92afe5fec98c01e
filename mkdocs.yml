# `make docs` builds the site from this file, with Zensical.
site_name: epimine
site_description: Find episodes in event logs.
exclude_docs: tools/
use_directory_urls: false # so that the pages also open from the disk

theme:
  font: false # it would come from another host
  features: [navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [site.css]

markdown_extensions:
  - tables
  - table_code:TableCode
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Recipes:
      - recipes/alarm-review.md
      - recipes/pager.md
      - recipes/funnel.md
      - recipes/classifier.md
      - recipes/stream.md
  - Your log:
      - reading.md
      - formats.md
      - times.md
      - raw-logs.md
      - messages.md
      - events.md
      - large-logs.md
  - Topics:
      - concepts.md
      - summaries.md
      - report.md
      - mining.md
      - patterns.md
      - causes.md
      - warnings.md
      - cases.md
      - streams.md
      - stream-questions.md
      - dna.md
      - python.md
  - Reference:
      - glossary.md
      - commands.md
      - python-reference.md
      - other-tools.md
      - performance.md
      - benchmarks.md
      - architecture.md
