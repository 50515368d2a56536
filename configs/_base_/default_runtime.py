default_scope = "mmdet"
custom_imports = dict(imports=["mmdiffusiontrack.registry"])
runner_type = "mmdiffusiontrack.Runner"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=3),
)
env_cfg = dict(mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0), dist_cfg=dict(backend="nccl"))
visualizer = dict(type="Visualizer", vis_backends=[dict(type="LocalVisBackend")])
log_processor = dict(type="LogProcessor", window_size=50, by_epoch=True)
randomness = dict(seed=0, diff_rank_seed=True)
load_from = None
resume = False
