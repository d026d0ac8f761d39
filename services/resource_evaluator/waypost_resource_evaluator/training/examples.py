"""Resources with observed quartiles, beside their encodings."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import grpc
import numpy as np
from numpy.typing import NDArray

from waypost.catalog_mirror import CatalogMirror
from waypost.pal.v1.pal_pb2 import EncodeVideosRequest
from waypost.pal.v1.pal_pb2_grpc import PalServiceStub
from waypost_resource_evaluator.content import Content
from waypost_resource_evaluator.encodings import Encoder, Floats, encode, facts
from waypost_resource_evaluator.measures import Measure
from waypost_resource_evaluator.rates import observed_rates
from waypost_resource_evaluator.settings import ResourceSettings
from waypost_runtime.console import tell
from waypost_runtime.errors import failed_precondition

Ints = NDArray[np.integer]

FEWEST_RESOURCES = 50
_AXES = 32


class Examples(NamedTuple):
    ids: list[str]
    quartiles: Ints  # From 0.
    vectors: Floats
    facts: Floats

    @property
    def axes(self) -> Floats:
        """Principal axes. With few resources, trees over hundreds of dimensions find chance splits, and slowly."""
        centred = (self.vectors - self.vectors.mean(0)).astype(float)
        return np.linalg.eigh(centred.T @ centred)[1][:, : -_AXES - 1 : -1].astype(np.float32)


@dataclass
class Study:
    """The platform's data, read once."""

    channel: grpc.Channel
    until: datetime | None = None

    def __post_init__(self) -> None:
        catalog = CatalogMirror(self.channel, with_text=True)
        catalog.refresh()
        self._content, settings = Content(catalog), ResourceSettings()
        rates = observed_rates(self.channel, self._content, settings, self.until)
        self.versions: dict[Encoder, str] = {}
        self.labelled = {}
        for measure, rows in rates.items():
            if (typical := rows.filter("typical")).height >= FEWEST_RESOURCES:
                self.labelled[measure] = typical
            else:
                tell(
                    f"Not learning {measure}: {typical.height} resources have a quartile, of {FEWEST_RESOURCES} needed"
                )
        if not self.labelled:
            raise failed_precondition(
                f"too little data to learn from: it takes {FEWEST_RESOURCES} finished courses with"
                f" {settings.min_learners} learners each, or as many videos with {settings.min_viewers} viewers and"
                " comments or known coverage"
            )

    def has_pal(self) -> bool:
        try:
            PalServiceStub(self.channel).EncodeVideos(EncodeVideosRequest())
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
                raise
            return False
        return True

    def examples(self, measure: Measure, encoder: Encoder) -> Examples | None:
        """Those that the encoder knows something of, if they are enough."""
        rows = self.labelled[measure]
        ids = rows["resource_id"].to_list()
        encodings = encode(self.channel, self._content, measure, ids, encoder, self.versions.get(encoder, ""))
        self.versions[encoder] = encodings.version
        rows = rows.filter(encodings.known)
        if rows.height < FEWEST_RESOURCES:
            tell(f"Not learning {measure} from {encoder}: only {rows.height} resources have an encoding")
            return None
        ids, quartiles = rows["resource_id"].to_list(), rows["quartile"].to_numpy() - 1
        return Examples(ids, quartiles, encodings.vectors[encodings.known], facts(self._content, measure, ids))
