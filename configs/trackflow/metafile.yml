Collections:
  - Name: TrackFlow
    Paper:
      Title: "TrackFlow: Multi-Object Tracking with Normalizing Flows"
      URL: https://arxiv.org/abs/2308.11513
    README: docs/models.md

Models:
  - Name: trackflow
    In Collection: TrackFlow
    Config: configs/trackflow/trackflow_general.py
    Weights: mmdiffusiontrack/weights/trackflow.onnx
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half
        Metrics:
          HOTA: 68.2
      - Task: Multiple Object Tracking
        Dataset: DanceTrack val
        Metrics:
          HOTA: 61.4
  - Name: trackflow-mot17
    In Collection: TrackFlow
    Config: configs/trackflow/trackflow_mot17.py
    Weights: mmdiffusiontrack/weights/trackflow-mot17.onnx
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half
        Metrics:
          HOTA: 69.5
  - Name: trackflow-dancetrack
    In Collection: TrackFlow
    Config: configs/trackflow/trackflow_dancetrack.py
    Weights: mmdiffusiontrack/weights/trackflow-dancetrack.onnx
    Results:
      - Task: Multiple Object Tracking
        Dataset: DanceTrack val
        Metrics:
          HOTA: 62.1
