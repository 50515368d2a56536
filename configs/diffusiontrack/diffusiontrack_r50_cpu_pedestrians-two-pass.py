# The pedestrian model's weights, tracking the paper's way: two passes a frame, and Algorithm 1.
_base_ = ["diffusiontrack_r50_cpu_pedestrians.py"]

model = dict(
    tracker=dict(
        _delete_=True,
        type="mmdiffusiontrack.DiffusionTracker",
        num_proposals=32,
        pair_score_thr=0.55,
        detection_score_thr=0.55,
        start_score_thr=0.7,
        nms_2d_thr=0.55,
        match_iou_thr=0.3,
        min_hits=2,
    )
)
