Collections:
  - Name: DiffusionTrack
    Paper:
      Title: "DiffusionTrack: Diffusion Model for Multi-Object Tracking"
      URL: https://arxiv.org/abs/2308.09905
    README: configs/diffusiontrack/README.md

Models:
  - Name: diffusiontrack
    In Collection: DiffusionTrack
    Config: configs/diffusiontrack/diffusiontrack_r50_cpu_pedestrians.py
    Weights: mmdiffusiontrack/weights/diffusiontrack.safetensors
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, sequences 09 and 11
        Metrics:
          HOTA: 57.6
          IDF1: 69.8
          MOTA: 62.3
  - Name: diffusiontrack-fast
    In Collection: DiffusionTrack
    Config: configs/diffusiontrack/diffusiontrack_r50_cpu_pedestrians-fast.py
    Weights: mmdiffusiontrack/weights/diffusiontrack.safetensors
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, sequences 09 and 11
        Metrics:
          HOTA: 50.4
          IDF1: 60.9
          MOTA: 57.7
