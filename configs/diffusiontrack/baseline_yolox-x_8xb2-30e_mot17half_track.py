# The paper's "Baseline": only the later frame's boxes are corrupted.
_base_ = ["diffusiontrack_yolox-x_8xb2-30e_mot17half_track.py"]

model = dict(track_head=dict(proposer=dict(type="mmdiffusiontrack.BaselineProposer")))
