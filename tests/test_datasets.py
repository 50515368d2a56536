import json

import numpy as np
import pytest

from mmdiffusiontrack import InputError
from mmdiffusiontrack.datasets import (
    ClipAffine,
    ClipFlip,
    ClipMixUp,
    ClipMosaic,
    Letterbox,
    LoadClip,
    MOTVideoDataset,
    WholeVideoSampler,
    samplers,
)
from mmdiffusiontrack.datasets.scenes import Scene


def as_coco_video(dataset, path, root, step=1):
    """Write a dataset as mmdet's converter would; with a `step` of -1, its images in reverse."""
    frames = [frame for video in dataset.videos for frame in video]
    images = [
        dict(id=n, file_name=f["img_path"].removeprefix(f"{root}/"), video_id=f["video_id"], frame_id=f["frame_id"])
        for n, f in enumerate(frames)
    ]
    boxes = [
        dict(
            id=100 * n + k,
            image_id=n,
            category_id=1,
            instance_id=box["instance_id"],
            visibility=box["visibility"],
            mot_conf=1.0,
        )
        | dict(bbox=[*box["bbox"][:2], box["bbox"][2] - box["bbox"][0], box["bbox"][3] - box["bbox"][1]])
        for n, frame in enumerate(frames)
        for k, box in enumerate(frame["instances"])
    ]
    images = [image | dict(width=320, height=192) for image in images]
    boxes = [box | dict(area=box["bbox"][2] * box["bbox"][3]) for box in boxes]
    videos = [
        dict(id=video[0]["video_id"], name=video[0]["video_name"], fps=video[0]["fps"]) for video in dataset.videos
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps(
            dict(videos=videos, images=images[::step], annotations=boxes, categories=[dict(id=1, name="pedestrian")])
        )
    )


def test_folders_and_coco_video_files_read_alike(scenes, tmp_path):
    folders = MOTVideoDataset(data_root=str(scenes / "train"), sequences=["a"], test_mode=True, pipeline=[LoadClip()])
    as_coco_video(folders, tmp_path / "a.json", scenes / "train", step=-1)
    coco = MOTVideoDataset(
        data_root=str(scenes / "train"), ann_file=str(tmp_path / "a.json"), test_mode=True, pipeline=[LoadClip()]
    )
    assert len(coco) == len(folders) == 6
    for a, b in zip(folders, coco, strict=True):
        assert [a[key] for key in ("img_path", "frame_id", "video_name", "fps")] == [
            b[key] for key in ("img_path", "frame_id", "video_name", "fps")
        ]
        np.testing.assert_allclose(a["gt_bboxes"], b["gt_bboxes"], atol=1e-4)
        np.testing.assert_array_equal(a["gt_instances_ids"], b["gt_instances_ids"])
    with pytest.raises(InputError, match="no category 'cow', only pedestrian"):
        MOTVideoDataset(ann_file=str(tmp_path / "a.json"), metainfo=dict(classes=["cow"]))


def test_halves_and_pairs_stay_inside_their_video(scenes):
    first, second = (
        MOTVideoDataset(data_root=str(scenes / "train"), half=half, max_gap=2) for half in ("first", "second")
    )
    assert [len(video) for video in first.videos + second.videos] == [4, 4, 2, 3]
    assert second.videos[0][0]["img_path"].endswith("000005.jpg") and second.videos[0][0]["frame_id"] == 0
    clips = [first[index % len(first)] for index in range(300)]
    assert {clip["frame_id"][1] - clip["frame_id"][0] for clip in clips} == {-2, -1, 0, 1, 2}
    assert all(len(set(clip["video_id"])) == 1 for clip in clips)


def test_a_missing_dataset_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nowhere.* does not exist.*data_root"):
        MOTVideoDataset(data_root=str(tmp_path / "nowhere"))


def test_ranks_get_whole_videos_and_may_idle(scenes, monkeypatch):
    dataset, shares = MOTVideoDataset(data_root=str(scenes / "test"), test_mode=True), []
    for rank in range(3):
        monkeypatch.setattr(samplers, "get_dist_info", lambda rank=rank: (rank, 3))
        shares.append(list(WholeVideoSampler(dataset)))
    assert shares == [list(range(8, 17)), list(range(8)), []]


def square_clip(level=255):
    """Two frames with one bright square, which moves 4 pixels."""
    boxes = [[40, 30, 80, 70], [44, 30, 84, 70]]
    images = [np.zeros((100, 160, 3), np.uint8) for _ in boxes]
    for image, (x1, y1, x2, y2) in zip(images, boxes, strict=True):
        image[y1:y2, x1:x2] = level
    instances = [
        [dict(bbox=box, bbox_label=0, instance_id=5, visibility=1, distance=9, ignore_flag=0)] for box in boxes
    ]
    return LoadClip()(dict(img=images, instances=instances))


@pytest.mark.parametrize(
    "transform", [Letterbox((240, 200)), ClipFlip(1), ClipAffine((400, 300), scale=(0.7, 2), shake=0.01)]
)
def test_boxes_follow_their_pixels(transform):
    for seed in range(5):
        np.random.seed(seed)
        clip = transform(square_clip())
        for image, (box,) in zip(clip["img"], clip["gt_bboxes"], strict=True):
            ys, xs = (image[..., 0] > 127).nonzero()
            np.testing.assert_allclose([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], box, atol=0.6)


@pytest.mark.parametrize(("transform", "others"), [(ClipMosaic((160, 100)), 3), (ClipMixUp((0.6, 0.9)), 1)])
def test_mixing_uses_one_layout_for_both_frames(transform, others):
    np.random.seed(1)
    clip = transform(square_clip() | dict(mix_results=[square_clip() for _ in range(others)]))
    (ids, later_ids), (boxes, later_boxes) = clip["gt_instances_ids"], clip["gt_bboxes"]
    assert ids.tolist() == later_ids.tolist() and len(set(ids)) == others + 1
    moves = later_boxes - boxes
    np.testing.assert_allclose(moves, np.outer((boxes[:, 2] - boxes[:, 0]) / 10, [1, 0, 1, 0]), atol=1e-3)
    assert all(clip["img"][1][int((y1 + y2) / 2), int((x1 + x2) / 2), 0] > 120 for x1, y1, x2, y2 in later_boxes)


def test_flipping_keeps_each_objects_bearing():
    camera = np.array([[100.0, 0, 30], [0, 100, 50], [0, 0, 1]])
    clip = ClipFlip(1)(square_clip() | dict(intrinsics=[camera, camera]))
    assert clip["intrinsics"][0].tolist() == [[100, 0, 130], [0, 100, 50], [0, 0, 1]]
    assert clip["gt_bboxes"][0][0, ::2].mean() - 130 == -(60 - 30)


def test_generated_scenes_obey_their_camera():
    scene = Scene(3, length=40)
    objects = np.vstack([rows for _, rows in scene.frames()])
    feet = objects[:, 6:] @ scene.intrinsics.T
    np.testing.assert_allclose(feet[:, :2] / feet[:, 2:], np.column_stack([objects[:, 1:4:2].mean(1), objects[:, 4]]))
    assert objects[:, 5].min() < 0.5 and objects[:, 5].max() == pytest.approx(1)
