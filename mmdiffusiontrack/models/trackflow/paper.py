"""TrackFlow as its paper gives it (Mancusi et al., ICCV 2023). `docs/departures.md` lists the gaps that we filled."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmdiffusiontrack.models.trackflow.encoders import TemporalFusionEncoder
from mmdiffusiontrack.models.trackflow.flows import ConditionalFlow, normal_log_density
from mmdiffusiontrack.models.trackflow.membership import Membership
from mmdiffusiontrack.models.trackflow.network import (
    CENTRE_SIZE,
    Constants,
    Facts,
    FlowInputs,
    FlowNetwork,
    Rows,
    ScoredLinks,
    gather,
    pick,
)
from mmdiffusiontrack.models.trackflow.rivals import ends_of
from mmdiffusiontrack.models.trackflow.teacher import Teacher
from mmdiffusiontrack.registry import MODELS
from mmdiffusiontrack.trackers.kalman import POSITION_NOISE, VELOCITY_NOISE
from mmdiffusiontrack.trackers.trackflow.layout import SEEN

TYPICAL_STEP = 0.03  # of a displacement, in box heights or log size
CLUSTER_CHANNELS = 8
STEP_WIDTH = 7  # the displacement from the box before, the log of the time between them, the score, and a 1


class FilteredTrack(NamedTuple):
    """N tracks' states, with a constant-velocity Kalman filter on each of centre x, centre y, width and height."""

    public: Tensor  # see `trackers.trackflow.layout`
    seen: Tensor  # (N, 4) the last detection
    offset: Tensor  # (N, 4) from it to the filter's box, in pixels
    velocity: Tensor  # (N, 4) pixels a second
    variances: Tensor  # (N, 3) of the box, with the velocity, and of the velocity; in box heights and frames
    age: Tensor  # (N, 1) seconds since it was seen
    history: Tensor  # (N, window * STEP_WIDTH) its last steps, newest first


class PaperWorkings(NamedTuple):
    tracks: FilteredTrack  # as predicted for this frame
    rows: Tensor
    columns: Tensor
    periods: Tensor  # (P, 1)
    found: Tensor  # (M, 5) centre, size and score


@MODELS.register_module()
class PaperTrackFlow(FlowNetwork):
    """The negative log likelihood of a detection's displacement from a Kalman prediction, under two softmaxes.

    It learns from right links alone. It is a cost for the wrapped trackers, and has no opinion on what is real.

    Args:
        window: Past steps that the encoder sees.
        flow: Options of `ConditionalFlow`.
        temperature: Of the softmaxes.
        no_match_cost: In nats, of a further entry in each row and column, so that a lone link can be refused.
        scene_clusters: `encoder` (a Hugging Face image model) and `count`, to condition on the kind of scene.
    """

    def __init__(
        self,
        cues: Sequence[str] = ("distance",),
        window: int = 8,
        channels: int = 64,
        flow: dict[str, Any] | None = None,
        temperature: float = 2.0,
        no_match_cost: float = -4.0,
        scene_clusters: dict[str, Any] | None = None,
        settings: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        teacher = Teacher(only={"likelihood": 1.0})
        super().__init__(cues, teacher, {"correct_boxes": False} | (settings or {}), data_preprocessor)
        self.temperature, self.no_match_cost, self.scene_clusters = temperature, no_match_cost, scene_clusters
        self.track_widths = [SEEN.start, 4, 4, 4, 3, 1, window * STEP_WIDTH]
        self.state_width = sum(self.track_widths)
        self.cluster = nn.Embedding((scene_clusters or {}).get("count", 0) + 1, CLUSTER_CHANNELS)
        self.encoder = TemporalFusionEncoder(STEP_WIDTH, CLUSTER_CHANNELS + 4, channels)
        self.flow = ConditionalFlow(4 + len(cues), channels + len(cues), **(flow or {}))
        self.fixed = Constants(
            to_centre_size=torch.block_diag(CENTRE_SIZE, torch.ones(1, 1)),
            first_variances=[(2 * POSITION_NOISE) ** 2, 0, (10 * VELOCITY_NOISE) ** 2],
        )

    def first_scene(self) -> dict[str, Tensor]:
        return {}

    def score(self, inputs: FlowInputs, scene: dict[str, Tensor], members: Membership) -> ScoredLinks:
        tracks, rows, columns = FilteredTrack(*inputs.tracks.split(self.track_widths, 1)), inputs.rows, inputs.columns
        facts = Facts.of(members.tracks.spread(inputs.facts).expand(inputs.tracks.shape[0], -1))
        tracks, found = _predicted(tracks, facts.elapsed, facts.period), inputs.detections @ self.fixed.to_centre_size
        spread = tracks.variances[:, :1].sqrt() / POSITION_NOISE
        static = [self.cluster(facts.cluster[:, 0].long()), tracks.age.log(), facts.period.log(), spread.log()]
        static.append((tracks.seen[:, 2:3] / tracks.seen[:, 3:]).log())
        context = self.encoder(tracks.history.unflatten(1, (-1, STEP_WIDTH)), torch.cat(static, 1))

        cues, known = inputs.cues.split([len(self.cues), 4 + len(self.cues)], 1)
        predicted, context = gather(rows, tracks.seen + tracks.offset, context)
        displacements = torch.cat([_displacement(predicted, pick(found, columns)), cues], 1)
        costs = self._costs(displacements, known, context)
        logits = self._softmaxes(
            costs.detach(), ends_of(rows, columns, inputs.tracks.shape[0]), inputs.tracks.shape[0] + found.shape[0]
        )
        return ScoredLinks(logits, costs, {}, PaperWorkings(tracks, rows, columns, pick(facts.period, rows), found))

    def _costs(self, displacements: Tensor, known: Tensor, context: Tensor) -> Tensor:
        """(P, 1). An unknown cue is filled with the base's own noise, so the flow learns to leave it alone."""
        standardised = displacements / TYPICAL_STEP
        filler = torch.randn_like(known) * (1 - known) if self.training else known * 0
        terms = self.flow(standardised.asinh() + filler, torch.cat([context, known[:, 4:]], 1))
        stretches = (TYPICAL_STEP * (1 + standardised**2).sqrt()).log()
        return (torch.where(known > 0, stretches, normal_log_density(filler)) - terms).sum(1, keepdim=True)

    def _softmaxes(self, costs: Tensor, ends: Tensor, count: int) -> Tensor:
        """Log odds (P,): the smaller of a softmax over each link's row and one over its column, `count` in all."""
        logits = ((self.no_match_cost - costs) / self.temperature).clamp(-30, 12)
        strengths = torch.cat([logits, logits], 1).exp().view(-1)
        totals = strengths.new_ones(count).index_add(0, ends, strengths)
        rivals = (totals.index_select(0, ends) - strengths).clamp(min=1).view(-1, 2)
        return logits[:, 0] - rivals.amax(1).log()

    def outcomes(self, workings: PaperWorkings, links: Rows = None, missed: Rows = None, born: Rows = None) -> Tensor:
        rows, columns, periods = gather(links, workings.rows, workings.columns, workings.periods)
        found, new = pick(workings.found, columns), pick(workings.found, born)
        linked = _corrected(FilteredTrack(*gather(rows, *workings.tracks)), found, periods)
        lost = FilteredTrack(*gather(missed, *workings.tracks))
        first = torch.cat([F.pad(new[:, :4], (0, 8)), self.fixed.first_variances.expand(new.shape[0], -1)], 1)
        first = F.pad(first, (0, sum(self.track_widths[-2:])))
        own = torch.cat([torch.cat(linked[1:], 1), torch.cat(lost[1:], 1), first])
        tracks = FilteredTrack(own, *own.split(self.track_widths[1:], 1))

        # The search reach is about half a height, and grows with the filter's own doubt.
        spreads = tracks.seen[:, 3:] * (0.06 + 0.3 * tracks.variances[:, :1].sqrt()).clamp(max=0.25)
        scores = torch.cat([found[:, 4:], lost.age * 0, new[:, 4:]])
        public = [tracks.seen + tracks.offset, tracks.velocity, spreads.expand(-1, 4), 10 * (scores - 0.55), scores * 0]
        return torch.cat([*public, own], 1)


def _displacement(start: Tensor, end: Tensor) -> Tensor:
    """(n, 4): the centre's in heights, and the logs of the ratios of the sizes."""
    return torch.cat([(end[:, :2] - start[:, :2]) / start[:, 3:4], (end[:, 2:4] / start[:, 2:4]).log()], 1)


def _predicted(tracks: FilteredTrack, elapsed: Tensor, period: Tensor) -> FilteredTrack:
    """As in ByteTrack, a lost box keeps its size."""
    frames, (position, joint, speed) = elapsed / period, tracks.variances.split(1, 1)
    variances = [
        position + frames * (2 * joint + frames * speed + POSITION_NOISE**2),
        joint + frames * speed,
        speed + frames * VELOCITY_NOISE**2,
    ]
    centre, size = (tracks.velocity * elapsed).split(2, 1)
    size = (size * (tracks.age == 0)).maximum(-0.5 * (tracks.seen + tracks.offset)[:, 2:])
    offset = tracks.offset + torch.cat([centre, size], 1)
    return tracks._replace(offset=offset, variances=torch.cat(variances, 1), age=tracks.age + elapsed)


def _corrected(tracks: FilteredTrack, found: Tensor, period: Tensor) -> FilteredTrack:
    """After taking the detections `found` (n, 5)."""
    position, joint, speed = tracks.variances.split(1, 1)
    gain, speed_gain = (variance / (position + POSITION_NOISE**2) for variance in (position, joint))
    surprise = found[:, :4] - tracks.seen - tracks.offset
    step = [
        (_displacement(tracks.seen, found) / TYPICAL_STEP).asinh(),
        tracks.age.log(),
        found[:, 4:] * 3,
        gain * 0 + 1,
    ]
    return FilteredTrack(
        tracks.public,
        found[:, :4],
        (gain - 1) * surprise,
        tracks.velocity + speed_gain * surprise / period,
        torch.cat([position * (1 - gain), joint * (1 - gain), speed - speed_gain * joint], 1),
        tracks.age * 0,
        torch.cat([*step, tracks.history[:, :-STEP_WIDTH]], 1),
    )
