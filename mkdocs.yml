site_name: causallearn_pnlflow
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Pairs and graphs: usage.md
      - Tables: tables.md
      - Time series: series.md
      - Knowledge, pictures and files: analysis.md
      - Checking and comparing graphs: comparing.md
      - Estimating an effect: estimates.md
      - Effects: effects.md
      - Several environments: invariance.md
      - LCIT: lcit.md
  - Method: method.md
  - Benchmarks: benchmarks.md
  - Speed and scale: scale.md
  - API reference: api.md
  - Architecture: architecture.md
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
