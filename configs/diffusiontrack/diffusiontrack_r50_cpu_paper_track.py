# The paper's recipe, small enough for a CPU. Phase 2, frame pairs.
_base_ = ["diffusiontrack_r50_cpu_paper_det.py"]

load_from = "work_dirs/diffusiontrack_r50_cpu_paper_det/iter_1000.pth"
max_iters = 4000

train_dataloader = dict(
    dataset=dict(
        datasets=[dict(_base_.train_sets[0], max_gap=5), dict(_base_.train_sets[1], max_gap=1), _base_.train_sets[2]]
    )
)
train_cfg = dict(max_iters=max_iters, steps_per_load=3)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=40),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.03, by_epoch=False),
]
