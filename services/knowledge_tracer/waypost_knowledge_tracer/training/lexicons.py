"""Word lists, with vectors that are pretrained on the texts themselves."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import nn

from waypost_knowledge_tracer.training.cooccurrence import nearness_vectors
from waypost_knowledge_tracer.words import PADDING, Lexicon, words_of

_MOST_WORDS = 20_000


def lexicon_of(texts: Sequence[str], length: int, width: int) -> tuple[Lexicon, nn.Embedding]:
    counts = Counter(word for text in texts for word in words_of(text, length))
    lexicon = Lexicon([word for word, _ in counts.most_common(_MOST_WORDS)], length)
    encoded = lexicon.encode(texts)
    sentences, places = (encoded != PADDING).nonzero()
    table = nn.Embedding(len(lexicon), width, padding_idx=PADDING)
    vectors = nearness_vectors(sentences, encoded[sentences, places], len(lexicon), width)
    table.weight.data = 0.3 * table.weight.data + 0.5 * width**0.5 * torch.from_numpy(vectors)
    table.weight.data[PADDING] = 0
    return lexicon, table
