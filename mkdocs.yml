site_name: crowdfast
site_description: True labels with honest probabilities, from noisy votes
use_directory_urls: false  # so that the site can be read from a folder

theme:
  name: material
  font: false  # loads nothing from other hosts
  features: [content.code.copy, navigation.sections]

nav:
  - Home: index.md
  - getting-started.md
  - Jobs:
      - labelling.md
      - judges.md
      - rules.md
      - ratings.md
      - multilabel.md
      - rankings.md
      - classifiers.md
      - budget.md
  - Topics:
      - inputs.md
      - platforms.md
      - audits.md
      - decisions.md
      - agreement.md
      - many-classes.md
      - dask.md
      - crowd-kit.md
  - Models:
      - choosing.md
      - consensus.md
      - models.md
      - cooperative.md
      - mace-glad.md
      - efficiency.md
  - Reference:
      - cli.md
      - api.md
      - kernels.md
      - architecture.md
      - changelog.md
  - Benchmarks:
      - benchmarks/README.md

not_in_nav: |
  /reference/
  /benchmarks/
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

hooks: [docs/site_hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # reads the source, so the kernels need not be built
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            filters: ["!^_", "!^(saved_as|from_saved|from_store|result_|fit_observations)$"]
            heading_level: 1
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
