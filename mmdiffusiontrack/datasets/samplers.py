"""Sampling for tests."""

from collections import defaultdict
from collections.abc import Iterator

from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from mmdiffusiontrack.datasets.clip_dataset import ClipDataset
from mmdiffusiontrack.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class WholeVideoSampler(Sampler[int]):
    """Frames in order, each video on one rank. Ranks beyond the number of videos stay idle."""

    def __init__(self, dataset: ClipDataset, seed: int | None = None) -> None:
        videos = defaultdict(list)
        for index, item in enumerate(dataset.data_list):
            videos[item["video_id"]].append(index)
        rank, world_size = get_dist_info()
        shares: list[list[int]] = [[] for _ in range(world_size)]
        for frames in sorted(videos.values(), key=len, reverse=True):
            min(shares, key=len).extend(frames)
        self.indices = sorted(shares[rank])

    def __iter__(self) -> Iterator[int]:
        return iter(self.indices)

    def __len__(self) -> int:
        return len(self.indices)
