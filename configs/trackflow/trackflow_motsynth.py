# TrackFlow from MOTSynth's labels, with their true distances, under simulated detectors.
_base_ = ["../_base_/trackflow.py"]

motsynth = dict(
    type="mmdiffusiontrack.MOTLabels",
    data_root=_base_.data_root,
    labels="MOTSynth/mot_annotations",
    fps=20,
    may_start_at_zero=True,
)
train_dataloader = dict(dataset=dict(sources=[dict(motsynth, sequences=["0??", "1[01]?"])]))
val_dataloader = dict(dataset=dict(sources=[dict(motsynth, sequences=["57?"])], clips=dict(distance=1)))
