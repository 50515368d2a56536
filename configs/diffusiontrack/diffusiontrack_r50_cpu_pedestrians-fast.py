# The shipped `diffusiontrack-fast`: the same weights on a smaller input.
_base_ = ["diffusiontrack_r50_cpu_pedestrians.py"]

_base_.test_dataloader.dataset.pipeline[0].transforms[0].size = (512, 288)
