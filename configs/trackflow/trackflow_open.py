# The shipped `trackflow-open`: generated scenes and simulated detectors alone. It needs no data.
_base_ = ["../_base_/trackflow.py"]

scenes = dict(
    type="mmdiffusiontrack.SimulatedScenes",
    kinds=dict(walkers=7, passers=2.5, players=4, traffic=4, swarm=2.5, belt=0.4, thrown=0.6),
)
train_cfg = dict(max_epochs=8)
train_dataloader = dict(dataset=dict(sources=[scenes]))
val_dataloader = dict(dataset=dict(sources=[scenes]))
