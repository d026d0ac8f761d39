"""What learners as a whole did: the counted evidence that the ranker weighs beside PAL."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from waypost_pal.histories import Floats, Ints
from waypost_pal.pairs import VIDEO_BITS, PairTable

LOG_SCALE = 3  # a count is kept as log(1 + count) / LOG_SCALE, which suits the ranker
CONTEXT_VIEWS = 6
_TRENDING = 32
# A context is a weighted sum of the hashed last views and their period. Views of equal weight may swap places.
_CONTEXTS = np.array(
    [
        # newest view ... oldest view, short period, long period
        [3, 5, 0, 0, 0, 0, 0, 0],
        [7, 7, 7, 0, 0, 0, 0, 0],
        [9, 9, 9, 9, 9, 9, 0, 0],
        [11, 0, 0, 0, 0, 0, 13, 0],
        [15, 0, 0, 0, 0, 0, 0, 17],
    ]
)
_PERIODS = np.array([48, 4])  # how many equal parts the eras are grouped into, finely and coarsely


def contexts_of(latest: Ints, eras: Ints, era_count: int) -> Ints:
    """latest [histories, CONTEXT_VIEWS or more] -> a hash of each kind of context [histories, kinds]."""
    parts = np.concatenate([latest[:, :CONTEXT_VIEWS], eras[:, None] * _PERIODS // era_count], axis=1)
    mixed = (parts + 2) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ mixed >> 29) * 0x3C79AC492BA7B653
    hashes: Ints = (mixed ^ mixed >> 32) @ _CONTEXTS.T
    return hashes >> VIDEO_BITS


@dataclass(frozen=True)
class Counts:
    """Sums over learners. Arrays by video end with an empty row, which stands for NO_VIDEO and for unseen videos."""

    pairs: PairTable  # (video, video): transitions ahead and back, and co-viewing
    contexts: PairTable  # (context, video): what learners with the same last few views watched next
    followers: Ints  # [videos + 1, few]: what tends to come soon after each video
    follower_shares: Floats
    predecessors: Ints  # [videos + 1, few]: what tends to come just before each video
    viewers: Ints  # [videos + 1]
    popularity: Floats  # [videos + 1, 3]: logarithms of the viewers, and of those who began or came back with it
    trends: Floats  # [eras, channels, videos + 1]: share of the views around, in and after each era
    debuts: Floats  # [videos + 1]: the era of the first view
    era_edges: Floats  # [eras - 1] times that cut the views into equal parts; an unknown time sorts into the last

    @property
    def video_count(self) -> int:
        return len(self.popularity) - 1

    @cached_property
    def trending(self) -> Ints:
        """[eras, few]: the most watched videos around each era."""
        shares = self.trends[:, 0, :-1]
        return (-shares).argpartition(min(_TRENDING, self.video_count) - 1, 1)[:, :_TRENDING].copy()

    def steps(self, keys: Ints) -> tuple[Ints, Ints]:
        """For pairs of videos, how many learners first watched the second right after the first, and soon after it."""
        learners = np.rint(np.expm1(self.pairs.look_up(keys)[..., :2] * LOG_SCALE)).astype(np.int64)
        return learners[..., 0], learners[..., 1]

    def appeal_to_newcomers(self) -> Floats:
        """[videos]: high for videos that learners begin with and that were popular of late."""
        appeal: Floats = self.trends[-1, 0, :-1] * np.exp(self.popularity[:-1, 1] * LOG_SCALE)
        return appeal

    def counted(self, videos: Ints) -> Ints:
        """Each video's row in the arrays by video."""
        return np.minimum(videos, self.video_count)
