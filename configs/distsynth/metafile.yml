Collections:
  - Name: DistSynth
    Paper:
      Title: "TrackFlow: Multi-Object Tracking with Normalizing Flows"
      URL: https://arxiv.org/abs/2308.11513
    README: configs/distsynth/README.md

Models:
  - Name: distsynth
    In Collection: DistSynth
    Config: configs/distsynth/distsynth_boxes_cpu_kitti.py
    Weights: mmdiffusiontrack/weights/distsynth-boxes.safetensors
    Results:
      - Task: Object Distance Estimation
        Dataset: KITTI tracking 0002, 0006 and 0016
        Metrics:
          RMSE: 1.54
          ALP@1m: 53.0
  - Name: distsynth-pixels
    In Collection: DistSynth
    Config: configs/distsynth/distsynth_pixels_cpu_kitti.py
    Weights: mmdiffusiontrack/weights/distsynth-pixels.safetensors
    Results:
      - Task: Object Distance Estimation
        Dataset: KITTI tracking 0002, 0006 and 0016
        Metrics:
          RMSE: 1.56
          ALP@1m: 48.3
