# The paper's form of the cost, on the general model's data.
_base_ = ["trackflow_general.py"]

model = dict(
    encoder=dict(type="mmdiffusiontrack.TemporalFusionEncoder", window=8, channels=64),
    flow=dict(num_blocks=16, layers=["autoregressive", "actnorm", "residual"], hidden=64),
    linker=dict(type="mmdiffusiontrack.SoftmaxLinker", temperature=2.0),
    likelihood_weight=1.0,
)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
