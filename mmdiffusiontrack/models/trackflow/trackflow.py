"""TrackFlow: the association cost as a normalizing flow (Mancusi et al., ICCV 2023), in our own form."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.models.trackflow.camera_consensus import CameraConsensus
from mmdiffusiontrack.models.trackflow.flows import SquashedFlow
from mmdiffusiontrack.models.trackflow.membership import Membership
from mmdiffusiontrack.models.trackflow.network import (
    FACT_FEATURES,
    Constants,
    Facts,
    FlowInputs,
    FlowNetwork,
    Heads,
    Rows,
    ScoredLinks,
    gather,
    layer,
    pick,
)
from mmdiffusiontrack.models.trackflow.rivals import FAINTEST, MESSAGES, Rivalry, ends_of
from mmdiffusiontrack.models.trackflow.scene_memory import STATISTICS, SceneStatistics, Viewfinder
from mmdiffusiontrack.models.trackflow.teacher import Teacher
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.trackers.trackflow.layout import SEEN

SCENE_CHANNELS, FLOW_CHANNELS, CAMERA_CHANNELS = 32, 24, 16
TRACES = 16  # four steps: see `Track`
MAX_SHRINKAGE = 0.8  # of a predicted box


class Track(NamedTuple):
    """N tracks' states. A step is a change of centre, width and height, in units of the box's size."""

    public: Tensor  # see `trackers.trackflow.layout`
    seen: Tensor  # (N, 4) the last detection
    offset: Tensor  # (N, 4) the step from it to the reported box
    # (N, TRACES) sums of its residuals, at rates that the network sets for each link: the step to the corrected box,
    # the step to a slow average of the boxes, a lasting velocity and a passing one.
    traces: Tensor
    age: Tensor  # (N, 1) seconds since it was seen, as of the last frame
    memory: Tensor  # (N, channels) recurrent
    news: Tensor  # (N, channels) what happened to it in the last frame, which the next one digests


class Forecast(NamedTuple):
    """Where N tracks expect their detections."""

    gap: Tensor  # (N, 1) seconds since each was seen
    durations: Tensor  # (N, TRACES) that turn the traces into steps: the gap for velocities, and otherwise 1
    step: Tensor  # (N, 4)
    cues: Tensor  # (N, cues) their displacements
    log_precisions: Tensor  # (N, 4 + cues)
    context: Tensor  # (N, FLOW_CHANNELS) the flow's
    to_links: Tensor  # (N, channels)
    summary: Tensor


class Workings(NamedTuple):
    tracks: Track  # with their memories brought up to date, and moved with the camera
    forecast: Forecast
    found: Tensor  # (M, 4) the detections
    rows: Tensor
    boxes: Tensor  # (P, 4) each link's detection
    residuals: Tensor  # (P, 4) less the camera's motion
    link_news: Tensor  # (P, channels)
    lone_news: Tensor  # (N + M, channels) for a track that is missed, or a detection that starts one
    sway: Tensor  # (B, 4) the camera's velocity, in pixels a second
    members: Membership


@MODELS.register_module()
class TrackFlow(FlowNetwork):
    """A recurrent memory predicts each track's displacement, and a conditional flow gives each detection's cost.

    The links then weigh each other twice. In between, they agree on the camera's motion.

    Args:
        channels: Of the hidden layers.
        teacher: Options of `Teacher`.
    """

    def __init__(
        self,
        cues: Sequence[str] = ("distance", "spare"),
        channels: int = 48,
        teacher: dict[str, Any] | None = None,
        settings: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(cues, Teacher(**(teacher or {})), settings, data_preprocessor)
        dims, narrow, wide = 4 + len(cues), channels * 3 // 4, channels * 3 // 2
        self.track_widths = [SEEN.start, 4, 4, TRACES, 1, channels, channels]
        self.state_width = sum(self.track_widths)

        self.viewfinder, self.statistics = Viewfinder(), SceneStatistics(channels)
        self.scene = nn.Linear(STATISTICS + FACT_FEATURES, SCENE_CHANNELS)
        self.from_scene, self.inertia = (
            Heads(SCENE_CHANNELS, wide, narrow, CAMERA_CHANNELS),
            nn.Linear(SCENE_CHANNELS, 4),
        )

        self.forget, self.learn = (nn.Linear(2 * channels, channels) for _ in range(2))
        self.track = nn.Linear(2 * channels + TRACES + 1, wide, bias=False)
        self.from_track = Heads(wide, TRACES, len(cues), dims, FLOW_CHANNELS, channels, narrow)
        self.detection = nn.Linear(Viewfinder.feature_width, narrow, bias=False)
        self.from_detection = nn.Linear(narrow, channels)

        self.flow = SquashedFlow(dims, FLOW_CHANNELS)
        self.alone = nn.Linear(5 * dims + len(cues), channels, bias=False)
        self.unmatched = nn.Linear(narrow, MESSAGES)
        self.first_rivals, self.weighed = Rivalry(channels), nn.Linear(channels + Rivalry.width, narrow)
        self.camera, self.steadied = CameraConsensus(narrow, CAMERA_CHANNELS), nn.Linear(narrow + 4, narrow)
        self.second_rivals = Rivalry(narrow)
        self.linked, self.link = nn.Linear(channels + narrow + Rivalry.width, channels), nn.Linear(channels, 1)
        self.unlinked = nn.Linear(narrow + 2 * MESSAGES, channels)
        self.keep, self.gain = nn.Linear(channels, TRACES), nn.Linear(channels, TRACES)
        self.spreads, self.verdicts = nn.Linear(channels, 4), nn.Linear(channels, 2)

        self.fixed = Constants(
            # A centre moves in units of mostly the side along it.
            to_unit=[[0, 0, 0, 0], [0, 0, 0, 0], [0.7, 0.3, 1, 0], [0.3, 0.7, 0, 1]],
            timeless=[1] * 8 + [0] * 8,
            timed=[[0] * 8 + [1] * 8],
            summing=torch.eye(4).repeat(4, 1),
            to_traces=torch.kron(torch.tensor([[-1.0, -1, 1, 1]]), torch.eye(4)),
            least_step=[-torch.inf, -torch.inf, -MAX_SHRINKAGE, -MAX_SHRINKAGE],
        )
        self._start_as_a_filter()

    @torch.no_grad()
    def _start_as_a_filter(self) -> None:
        """An alpha-beta filter, which training refines."""
        mixture, cues, log_precisions, *_ = self.from_track.parts()
        for (weight, bias), start in (
            (mixture, [0.7, 0.05, 0.9, 0.9]),
            ((self.keep.weight, self.keep.bias), [-2.0, 2.5, 4, 1]),
            ((self.gain.weight, self.gain.bias), [-1.0, 0, -2, -2]),
        ):
            weight *= 0.1
            bias[:] = torch.tensor(start).repeat_interleave(4)
        cues[0].mul_(0.05)
        cues[1].zero_()
        log_precisions[1].fill_(3)
        self.spreads.bias.fill_(-2)
        self.unmatched.bias.fill_(-4)
        self.forget.bias.sub_(1)

    def first_scene(self) -> dict[str, Tensor]:
        return {
            "extremes": torch.tensor([[-1e9] * 4 + [0.0]]),
            "counts": torch.zeros(1, STATISTICS),
            "sway": torch.zeros(1, 4),
        }

    def score(self, inputs: FlowInputs, scene: dict[str, Tensor], members: Membership) -> ScoredLinks:
        tracks, facts = Track(*inputs.tracks.split(self.track_widths, 1)), Facts.of(inputs.facts)
        rows, columns, (of_tracks, of_detections, of_links) = inputs.rows, inputs.columns, members

        # The scene.
        placed, extremes = self.viewfinder(inputs.detections, scene["extremes"], facts.view, of_detections)
        statistics, counts = self.statistics(scene["counts"], tracks.news, facts.weight, of_tracks)
        setting = self.scene(torch.cat([statistics, facts.features], 1)).relu()
        to_tracks, to_detections, to_camera = self.from_scene(setting)
        pan = scene["sway"] * facts.elapsed * self.inertia(setting).sigmoid()

        # Each track and each detection.
        tracks = tracks._replace(seen=tracks.seen + of_tracks.spread(pan), memory=self._digest(tracks))
        forecast = self._forecast(tracks, of_tracks.spread(facts.elapsed), of_tracks.spread(to_tracks))
        found = layer(self.detection, of_detections.spread(to_detections), *placed.features)

        # Each link alone: the flow.
        seen, boxes = pick(tracks.seen, rows), pick(placed.boxes, columns)
        unit, (cues, known) = seen @ self.fixed.to_unit, inputs.cues.split([len(self.cues), 4 + len(self.cues)], 1)
        steps = (boxes - seen) / unit
        expected = pick(torch.cat([forecast.step, forecast.cues], 1), rows)
        residuals = (torch.cat([steps, cues], 1) - expected) * known
        flowed = self.flow(residuals, pick(forecast.log_precisions, rows), pick(forecast.context, rows))
        from_ends = pick(forecast.to_links, rows) + pick(self.from_detection(found), columns)
        alone = layer(self.alone, from_ends, *flowed[1:-1], inputs.cues)

        # Against its rivals, before and after the camera's motion is taken out.
        lone, ends = torch.cat([forecast.summary, found]), ends_of(rows, columns, inputs.tracks.shape[0])
        unmatched = self.unmatched(lone).sigmoid() + FAINTEST
        rivals, first_totals, first_logits = self.first_rivals(alone, ends, unmatched)
        hidden = self.weighed(torch.cat([alone, rivals], 1)).relu()
        residuals, precisions = residuals[:, :4], flowed.precisions[:, :4]
        shift = self.camera(hidden, residuals, precisions, unit, to_camera, of_links)
        residuals = residuals - of_links.spread(shift) / unit
        hidden = self.steadied(torch.cat([hidden, (residuals * precisions).asinh()], 1)).relu()
        rivals, second_totals, second_logits = self.second_rivals(hidden, ends, unmatched)
        link_news = self.linked(torch.cat([alone, hidden, rivals], 1)).relu()
        lone_news = self.unlinked(torch.cat([lone, torch.cat([first_totals, second_totals], 1).log()], 1)).relu()

        tracks, sway = tracks._replace(seen=tracks.seen + of_tracks.spread(shift)), (pan + shift) / facts.elapsed
        return ScoredLinks(
            self.link(link_news).view(-1),
            flowed.costs() * known,
            {"extremes": extremes, "counts": counts, "sway": sway},
            Workings(tracks, forecast, placed.boxes, rows, boxes, residuals, link_news, lone_news, sway, members),
            [logits[:, ::MESSAGES] for logits in (first_logits, second_logits)],
        )

    def _digest(self, tracks: Track) -> Tensor:
        """The memories, with the news."""
        both = torch.cat([tracks.memory, tracks.news], 1)
        return tracks.memory + self.forget(both).sigmoid() * (self.learn(both).tanh() - tracks.memory)

    def _forecast(self, tracks: Track, elapsed: Tensor, from_scene: Tensor) -> Forecast:
        """The expected step is a learned mixture of those that the traces suggest."""
        fixed, gap = self.fixed, tracks.age + elapsed
        durations = torch.addmm(fixed.timeless, gap, fixed.timed)
        suggested = tracks.traces * durations
        hidden = layer(self.track, from_scene, tracks.memory, tracks.news, (suggested * 10).asinh(), gap.log())
        mixture, *rest = self.from_track(hidden)
        return Forecast(gap, durations, ((mixture * suggested) @ fixed.summing).maximum(fixed.least_step), *rest)

    def outcomes(self, workings: Workings, links: Rows = None, missed: Rows = None, born: Rows = None) -> Tensor:
        tracks, forecast, found = workings[:3]
        rows, boxes, residuals, link_news = gather(links, *workings[3:7])
        traces, durations, memory = gather(rows, tracks.traces, forecast.durations, tracks.memory)
        shown = residuals @ self.fixed.to_traces / durations
        traces = self.keep(link_news).sigmoid() * traces + self.gain(link_news).sigmoid() * shown

        # A `Track`'s fields from `seen` to `memory`, for each kind of outcome.
        linked = torch.cat([boxes, traces[:, :4], F.pad(traces, (0, 1)), memory], 1)
        lost = pick(torch.cat([tracks.seen, forecast.step, tracks.traces, forecast.gap, tracks.memory], 1), missed)
        own = torch.cat([linked, lost, F.pad(pick(found, born), (0, linked.shape[1] - 4))])
        lone = None if missed is None or born is None else torch.cat([missed, born + len(tracks.seen)])
        news = torch.cat([link_news, pick(workings.lone_news, lone)])

        seen, offset, velocity, sway = own[:, :4], own[:, 4:8], own[:, 16:20], workings.sway
        if links is not None:
            of_tracks, of_detections, of_links = workings.members
            kinds = (of_links, links), (of_tracks, missed), (of_detections, born)
            sway = torch.cat([pick(members.spread(sway), picked) for members, picked in kinds])
        unit = seen @ self.fixed.to_unit
        public = [
            seen + offset * unit,
            velocity * unit + sway,
            self.spreads(news).sigmoid() * unit,
            self.verdicts(news),
        ]
        return torch.cat([*public, own, news], 1)
