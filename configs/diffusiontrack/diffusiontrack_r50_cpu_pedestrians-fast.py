# The pedestrian model's weights on a smaller input.
_base_ = ["diffusiontrack_r50_cpu_pedestrians.py"]

_base_.test_dataloader.dataset.pipeline[1].size = (512, 288)
