site_name: jaxtree
exclude_docs: |
  *.py
  __pycache__/
watch: [jaxtree]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/assembled_docstrings.py]
            docstring_style: google
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Guide: guide.md
  - Models: [trees.md, pruning.md, forests.md, neighbours.md, data.md]
  - Decisions: [costs.md, metrics.md]
  - Results: [explanations.md, plots.md, exports.md, saved-files.md]
  - Running: [command-line.md, scaling.md, performance.md, differences.md]
  - Inside: [architecture.md, gpu-ledger.md]
  - Reference:
      - reference/estimators.md
      - reference/decisions.md
      - reference/outputs.md
      - reference/metrics.md
      - reference/core.md
