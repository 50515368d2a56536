Collections:
  - Name: TrackFlow
    Paper:
      Title: "TrackFlow: Multi-Object Tracking with Normalizing Flows"
      URL: https://arxiv.org/abs/2308.11513
    README: configs/trackflow/README.md

Models:
  - Name: trackflow
    In Collection: TrackFlow
    Config: configs/trackflow/trackflow_general.py
    Weights: mmdiffusiontrack/weights/trackflow.onnx
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half
        Metrics:
          HOTA: 70.6
      - Task: Multiple Object Tracking
        Dataset: DanceTrack val
        Metrics:
          HOTA: 65.0
  - Name: trackflow-open
    In Collection: TrackFlow
    Config: configs/trackflow/trackflow_open.py
    Weights: mmdiffusiontrack/weights/trackflow-open.onnx
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half
        Metrics:
          HOTA: 66.5
      - Task: Multiple Object Tracking
        Dataset: DanceTrack val
        Metrics:
          HOTA: 60.0
  - Name: trackflow-paper
    In Collection: TrackFlow
    Config: configs/trackflow/trackflow_paper.py
    Weights: mmdiffusiontrack/weights/trackflow-paper.onnx
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half, in ByteTrack
        Metrics:
          HOTA: 68.4
  - Name: trackflow-mot17
    In Collection: TrackFlow
    Config: configs/trackflow/trackflow_mot17.py
    Weights: mmdiffusiontrack/weights/trackflow-mot17.onnx
    Results:
      - Task: Multiple Object Tracking
        Dataset: MOT17 val-half
        Metrics:
          HOTA: 70.8
  - Name: trackflow-dancetrack
    In Collection: TrackFlow
    Config: configs/trackflow/trackflow_dancetrack.py
    Weights: mmdiffusiontrack/weights/trackflow-dancetrack.onnx
    Results:
      - Task: Multiple Object Tracking
        Dataset: DanceTrack val
        Metrics:
          HOTA: 67.5
