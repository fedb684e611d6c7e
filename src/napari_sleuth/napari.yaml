name: napari-sleuth
display_name: Sleuth
categories: [Annotation, Segmentation, Measurement]
contributions:
  commands:
    - id: napari-sleuth.project
      title: Work through a folder of images
      python_name: napari_sleuth.widgets:ProjectPanel
    - id: napari-sleuth.trace
      title: Trace outlines with a live-wire
      python_name: napari_sleuth.widgets:TracePanel
    - id: napari-sleuth.detect
      title: Detect more objects like these
      python_name: napari_sleuth.widgets:DetectPanel
    - id: napari-sleuth.search
      title: Search for similar images
      python_name: napari_sleuth.widgets:SearchPanel
    - id: napari-sleuth.sample_coins
      title: Open the coins sample
      python_name: napari_sleuth.samples.outlines:coins
    - id: napari-sleuth.sample_tissue
      title: Open the tissue sample
      python_name: napari_sleuth.samples.outlines:tissue
    - id: napari-sleuth.sample_retina
      title: Open the retina sample
      python_name: napari_sleuth.samples.outlines:retina
    - id: napari-sleuth.sample_collection
      title: Open the collection sample
      python_name: napari_sleuth.samples.collection:collection
    - id: napari-sleuth.read_outlines
      title: Open outlines
      python_name: napari_sleuth.viewer.trace.exchange:get_reader
    - id: napari-sleuth.write_outlines
      title: Save outlines
      python_name: napari_sleuth.viewer.trace.exchange:write_layer
    - id: napari-sleuth.read_detectors
      title: Open a detector file
      python_name: napari_sleuth.widgets.detect:get_reader
    - id: napari-sleuth.sample_smear
      title: Open the blood smear sample
      python_name: napari_sleuth.samples.objects:smear
    - id: napari-sleuth.sample_glyphs
      title: Open the glyphs sample
      python_name: napari_sleuth.samples.objects:glyphs
  readers:
    - command: napari-sleuth.read_detectors
      filename_patterns: ["*.detectors"]
    - command: napari-sleuth.read_outlines
      filename_patterns: ["*.geojson", "*.geojson.gz", "*.roi", "*.zip"]
  writers:
    - command: napari-sleuth.write_outlines
      display_name: outlines for QuPath or ImageJ
      layer_types: [shapes]
      filename_extensions: [.geojson, .zip]
  widgets:
    - command: napari-sleuth.project
      display_name: Project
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
    - command: napari-sleuth.sample_collection
      key: collection
      display_name: Collection (96 views to search)
    - command: napari-sleuth.sample_smear
      key: smear
      display_name: Drawn blood smear (detect from boxes)
    - command: napari-sleuth.sample_glyphs
      key: glyphs
      display_name: Glyphs in clutter (discover)
