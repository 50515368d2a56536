# The shipped `diffusiontrack-fast`: the same weights, on one size and on fewer frames.
_base_ = ["diffusiontrack_r50_cpu_people-vehicles.py"]

model = dict(tracker=dict(gears=[(768, 0.23)]))
