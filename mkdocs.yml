# `make docs` gathers the pages in build/manual, in the clone's own layout, so that their links work in both places.
site_name: sam-isa-plugins
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
strict: true
theme:
  name: readthedocs
validation:
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            merge_init_into_class: true
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
nav:
  - README.md
  - docs/tutorial.md
  - Your data:
      - docs/own-data.md
      - docs/predict.md
      - docs/objects.md
      - docs/volumes.md
      - docs/maps.md
      - docs/video.md
      - docs/datasets.md
      - docs/labels.md
      - docs/images.md
      - docs/splits.md
      - docs/deployment.md
  - Research:
      - docs/studies.md
      - docs/papers.md
      - docs/isa-study.md
      - docs/tools.md
      - docs/encoders.md
      - docs/sam-adapter.md
      - docs/isa.md
      - docs/detection.md
      - docs/isa-own-data.md
      - docs/isa-in-your-model.md
      - configs/README.md
      - projects/README.md
  - Measures:
      - docs/mask-measures.md
      - docs/focus.md
      - docs/robustness.md
  - Machines:
      - docs/machines.md
      - docs/many-gpus.md
      - docs/performance.md
  - Reference:
      - docs/reference.md
      - docs/api.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
