# From the general weights to one kind of video, with clips that stay close to it.
_base_ = ["trackflow.py"]

load_from = "trackflow"
train_cfg = dict(max_epochs=3)
train_dataloader = dict(
    dataset=dict(
        batches=400,
        clips=dict(
            skip_frames=0.15,
            retime=0.1,
            stretch=0,
            shake=0.05,
            crop=0.05,
            forget_leavers=0,
            hide=0.1,
            degrade=0.1,
            rescore=0.05,
            any_detector=0.1,
        ),
    )
)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
