Collections:
  - Name: DistSynth
    Paper:
      Title: "TrackFlow: Multi-Object Tracking with Normalizing Flows"
      URL: https://arxiv.org/abs/2308.11513
    README: configs/distsynth/README.md

Models:
  - Name: distsynth
    In Collection: DistSynth
    Config: configs/distsynth/distsynth_r18_cpu_kitti.py
    Weights: mmdiffusiontrack/weights/distsynth.safetensors
    Results:
      - Task: Object Distance Estimation
        Dataset: KITTI tracking 0002, 0006 and 0016
        Metrics:
          RMSE: 1.48
          ALP@1m: 52.0
