Collections:
  - Name: DiffusionTrack
    Paper:
      Title: "DiffusionTrack: Diffusion Model for Multi-Object Tracking"
      URL: https://arxiv.org/abs/2308.09905
    README: configs/diffusiontrack/README.md

Models:
  - Name: diffusiontrack
    In Collection: DiffusionTrack
    Config: configs/diffusiontrack/diffusiontrack_r50_cpu_people-vehicles.py
    Weights: mmdiffusiontrack/weights/diffusiontrack-people-vehicles.safetensors
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, sequences 09 and 11
        Metrics:
          HOTA: 55.1
  - Name: diffusiontrack-fast
    In Collection: DiffusionTrack
    Config: configs/diffusiontrack/diffusiontrack_r50_cpu_people-vehicles-fast.py
    Weights: mmdiffusiontrack/weights/diffusiontrack-people-vehicles.safetensors
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, sequences 09 and 11
        Metrics:
          HOTA: 50.2
  - Name: diffusiontrack-pedestrians
    In Collection: DiffusionTrack
    Config: configs/diffusiontrack/diffusiontrack_r50_cpu_pedestrians.py
    Weights: mmdiffusiontrack/weights/diffusiontrack.safetensors
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, sequences 09 and 11
        Metrics:
          HOTA: 58.0
  - Name: diffusiontrack-paper
    In Collection: DiffusionTrack
    Config: configs/diffusiontrack/diffusiontrack_r50_cpu_paper_track.py
    Weights: mmdiffusiontrack/weights/diffusiontrack-paper.safetensors
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, sequences 09 and 11
        Metrics:
          HOTA: 45.0
