# The shipped `trackflow-paper`: the paper's form of the cost. Like the paper's, it learns from pedestrians alone.
_base_ = ["trackflow_mot17.py"]

load_from = None
model = dict(_delete_=True, type="mmdiffusiontrack.PaperTrackFlow", cues=["distance"])

mot17 = _base_.mot17
train_dataloader = dict(
    dataset=dict(
        sources=[
            dict(mot17, detections="detections/MOT17-train", weight=2),
            dict(mot17, weight=2),
            dict(type="mmdiffusiontrack.SimulatedScenes", kinds=dict(walkers=1)),
        ],
        streams=32,
        steps=1,
        batches=2000,
        clips=dict(skip_frames=0.1, retime=0.1, shake=0.15, any_detector=0, rescore=0, compensate=0),
    )
)
train_cfg = dict(max_epochs=3)
optim_wrapper = dict(optimizer=dict(_delete_=True, type="Adam", lr=1e-3, foreach=True))
