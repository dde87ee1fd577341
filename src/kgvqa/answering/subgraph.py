"""Retrieved facts as a torch-geometric graph, for other people's models."""

from pathlib import Path

import torch

from kgvqa.embeddings import Embedder
from kgvqa.geometric import Data
from kgvqa.retrieval.pool import relation_phrase
from kgvqa.retrieval.settings import DEFAULT_ENCODER, Retrieved


def as_data(found: Retrieved, cache: Path) -> Data:
    embed, facts = Embedder(DEFAULT_ENCODER, cache), found.facts
    concepts = list(dict.fromkeys(end for fact in facts for end in (fact.head, fact.tail)))
    nodes = {concept: node for node, concept in enumerate(concepts)}
    ends = [[nodes[fact.head] for fact in facts], [nodes[fact.tail] for fact in facts]]
    return Data(
        x=torch.from_numpy(embed(concepts)),
        edge_index=torch.tensor(ends, dtype=torch.long),
        edge_attr=torch.from_numpy(embed([relation_phrase(fact.relation) for fact in facts])),
        edge_weight=torch.tensor([fact.weight for fact in facts]),
        in_photo=torch.tensor([concept in found.explicit + found.implicit for concept in concepts], dtype=torch.bool),
        concepts=concepts,
        relations=[fact.relation for fact in facts],
    )
