name: napari-sleuth
display_name: Sleuth
categories: [Annotation, Segmentation, Measurement]
contributions:
  commands:
    - id: napari-sleuth.trace
      title: Trace outlines with a live-wire
      python_name: napari_sleuth.widgets.trace:TracePanel
    - id: napari-sleuth.detect
      title: Detect more objects like these
      python_name: napari_sleuth.widgets.detect:DetectPanel
    - id: napari-sleuth.search
      title: Search for similar images
      python_name: napari_sleuth.widgets.search:SearchPanel
    - id: napari-sleuth.sample_coins
      title: Open the coins sample
      python_name: napari_sleuth.samples.outlines:coins
    - id: napari-sleuth.sample_tissue
      title: Open the tissue sample
      python_name: napari_sleuth.samples.outlines:tissue
    - id: napari-sleuth.sample_retina
      title: Open the retina sample
      python_name: napari_sleuth.samples.outlines:retina
  widgets:
    - command: napari-sleuth.trace
      display_name: Trace
    - command: napari-sleuth.detect
      display_name: Detect
    - command: napari-sleuth.search
      display_name: Search
  menus:
    napari/layers/annotate:
      - command: napari-sleuth.trace
    napari/layers/classify:
      - command: napari-sleuth.detect
    napari/layers/data:
      - command: napari-sleuth.search
  sample_data:
    - command: napari-sleuth.sample_coins
      key: coins
      display_name: Coins (edges)
    - command: napari-sleuth.sample_tissue
      key: tissue
      display_name: Stained tissue (colour edges)
    - command: napari-sleuth.sample_retina
      key: retina
      display_name: Retina (dark ridges)
