"""Input past these limits is refused at once. All are far above real use."""

MAX_BOXES_PER_FRAME = 10_000
MAX_CANDIDATE_PAIRS = 2_000_000
MAX_FRAME_NUMBER = 10_000_000
MAX_IMAGE_PIXELS = 100_000_000
MAX_COORDINATE = 1e7
