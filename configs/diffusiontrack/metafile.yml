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
          HOTA: 58.0
          IDF1: 70.1
          MOTA: 64.1
  - Name: diffusiontrack-fast
    In Collection: DiffusionTrack
    Config: configs/diffusiontrack/diffusiontrack_r50_cpu_pedestrians-fast.py
    Weights: mmdiffusiontrack/weights/diffusiontrack.safetensors
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, sequences 09 and 11
        Metrics:
          HOTA: 53.9
          IDF1: 65.0
          MOTA: 57.1
