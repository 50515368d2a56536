Collections:
  - Name: DiffusionTrack
    Paper:
      Title: "DiffusionTrack: Diffusion Model for Multi-Object Tracking"
      URL: https://arxiv.org/abs/2308.09905
    README: docs/models.md

Models:
  - Name: diffusiontrack
    In Collection: DiffusionTrack
    Config: configs/diffusiontrack/diffusiontrack_r50_cpu_pedestrians.py
    Weights: mmdiffusiontrack/weights/diffusiontrack.safetensors
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, sequences 09 and 11
        Metrics:
          HOTA: 48.5
          IDF1: 57.9
          MOTA: 59.9
