# The paper's form with its scene clusters. Needs the extra `scenes`, and frames both to train and to track.
_base_ = ["trackflow_paper.py"]

model = dict(scene_clusters=dict(encoder="openai/clip-vit-base-patch32", count=16))
