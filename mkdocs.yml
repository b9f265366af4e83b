site_name: sciverify
site_description: Is this simulation run numerically right, and what reward has it earned?
site_dir: build/site
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
hooks:
  - .ci/site_hooks.py
markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [.ci/site_hooks.py:Doctests]
            # A docstring may describe several arguments in one entry.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_signature_annotations: true
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Compare:
      - comparing.md
      - rubrics.md
      - comparators.md
      - report.md
      - calibrate.md
      - pytest.md
  - Reward:
      - grading.md
      - profiles.md
      - audit.md
      - harnesses.md
      - batch.md
      - scienceide.md
      - answers.md
      - claims.md
  - Formats:
      - formats.md
      - athena.md
      - mitgcm.md
      - gkeyll.md
      - stim.md
      - plugins.md
  - Reference:
      - install.md
      - api.md
      - performance.md
      - peers.md
      - threat-model.md
      - testing.md
      - mutation.md
      - architecture.md
