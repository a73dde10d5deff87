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
