# The shipped `distsynth-pixels`, which also looks at each object. Train it with tools/train_distsynth.py.
_base_ = ["./distsynth_boxes_cpu_kitti.py"]

model = dict(reader=dict(size=64, margin=1.3, repository="timm/resnet18.tv_in1k"))
mistakes = dict(van="car")  # that detectors make
reader_schedule = dict(crops=61_440, steps=1000, lr=3e-3)
