Import:
  - configs/diffusiontrack/metafile.yml
  - configs/trackflow/metafile.yml
  - configs/distsynth/metafile.yml
  - configs/embedder/metafile.yml
