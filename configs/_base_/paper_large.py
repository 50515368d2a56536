# The paper's model on the larger input that its authors use for MOT20 and DanceTrack.
_base_ = ["paper.py"]

size = (1600, 896)
for loader in (_base_.train_dataloader, _base_.val_dataloader, _base_.test_dataloader):
    for step in loader.dataset.pipeline:
        if "size" in step:
            step.size = size
del loader, step
