Collections:
  - Name: Embedder
    README: configs/embedder/README.md

Models:
  - Name: embedder
    In Collection: Embedder
    Config: configs/embedder/embedder_cpu.py
    Weights: mmdiffusiontrack/weights/embedder.safetensors
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, sequences 02, 09 and 11
        Metrics:
          HOTA: 61.4
