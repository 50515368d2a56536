"""The base of datasets whose items are a frame of a video, with others near it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from mmengine.dataset import BaseDataset

Frame = dict[str, Any]


class ClipDataset(BaseDataset, ABC):
    """Indexed by frame, so that mmengine's samplers and wrappers work unchanged.

    The pipeline gets mmdet's form of a clip: a dict with a list per key, an entry per frame.

    Args:
        key_frame_stride: Use only every n-th frame as an item. The others still serve as its neighbours.
    """

    def __init__(self, key_frame_stride: int = 1, **options: Any) -> None:
        self.key_frame_stride = key_frame_stride
        self.videos: list[list[Frame]] = []
        super().__init__(serialize_data=False, **options)

    @abstractmethod
    def load_videos(self) -> list[list[Frame]]:
        """Each video's frames in order. A frame has at least `img_path`, `video_name` and `instances`."""

    @abstractmethod
    def clip_positions(self, position: int, video: list[Frame]) -> Sequence[int]:
        """Which of the `video`'s frames go with the one at `position`."""

    def load_data_list(self) -> list[dict[str, int]]:
        self.videos = self.load_videos()
        items: list[dict[str, int]] = []
        for video_id, video in enumerate(self.videos):
            for frame_id, frame in enumerate(video):
                frame.update(img_id=len(items), video_id=video_id, frame_id=frame_id, ori_video_length=len(video))
                if frame_id % self.key_frame_stride == 0:
                    items.append({"video_id": video_id, "frame_id": frame_id})
        return items

    def prepare_data(self, index: int) -> Any:
        item = self.data_list[index]
        video = self.videos[item["video_id"]]
        clip = [video[position] for position in self.clip_positions(item["frame_id"], video)]
        return self.pipeline({key: [frame[key] for frame in clip] for key in clip[0]})
