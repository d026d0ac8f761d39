"""The ranker's training examples: the features of a prefix, and where the true next video is on its shortlist."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from waypost_pal.features import SHORTLIST, Evidence, Features, batch_size, features
from waypost_pal.histories import NO_VIDEO, Flags, Histories, Ints
from waypost_pal.transformer import Transformer


@dataclass(frozen=True)
class Examples:
    shortlists: Features
    next_videos: Ints

    def __len__(self) -> int:
        return len(self.next_videos)

    @property
    def hits(self) -> Flags:
        found: Flags = self.shortlists.videos == self.next_videos[:, None]
        return found


def joined(parts: Sequence[Examples]) -> Examples:
    columns = zip(*(vars(part.shortlists).values() for part in parts), strict=True)
    return Examples(Features(*map(np.concatenate, columns)), np.concatenate([part.next_videos for part in parts]))


def examples_of(prefixes: Histories, evidence: Evidence, pal: Transformer | None) -> list[Examples]:
    """In batches, kept at half precision."""
    everything = np.ones(evidence.counts.video_count, dtype=bool)
    step, batches = batch_size(SHORTLIST), []
    for start in range(0, len(prefixes), step):
        batch = prefixes[start : start + step]
        guess = pal.guess(batch) if pal else None
        if guess:  # The graph searches only the videos that it trained on.
            guess.picks[evidence.new[guess.picks]] = NO_VIDEO
        shortlists = features(batch, evidence, guess, everything)
        halved = torch.from_numpy(shortlists.of_videos).half().numpy()  # several times faster than NumPy's astype
        batches.append(Examples(replace(shortlists, of_videos=halved), batch.videos[batch.ends]))
    return batches
