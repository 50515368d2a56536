# The shipped `distsynth`, which reads no pixels. Train it with tools/train_distsynth.py.
custom_imports = dict(imports=["mmdiffusiontrack.registry"])

data_root = "data"
seed = 0
model = dict(
    type="mmdiffusiontrack.PinholeDistSynth",
    heights=dict(car=1.65, pedestrian=1.78, van=2.2, truck=3.4, cyclist=1.78),  # metres
)

# The drives, in the groups that are left out together. The last two of each need no frames.
folds = [
    ["training/0000", "testing/0013", "testing/0026", "training/0001", "training/0003"],
    ["training/0015", "testing/0002", "testing/0006", "training/0004", "training/0020"],
    ["training/0017", "testing/0001", "testing/0008", "testing/0027", "training/0005", "training/0009"],
    ["training/0012", "testing/0017", "testing/0018", "training/0011", "training/0019"],
]
detectors = [
    dict(name="rrc", folder="detections/KITTI-rrc"),
    dict(name="nano", folder="detections/nano"),
    dict(name="yolox", folder="detections/KITTI-cars-yolox", kind="car"),
    dict(name="yolox", folder="detections/KITTI-people-yolox", kind="pedestrian"),
]

surveyor_schedule = dict(steps=600, lr=1e-2)
