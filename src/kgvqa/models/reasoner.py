"""Our reasoner: a graph network that reweighs candidate answers by the facts that lead to them.

Each node of a question's subgraph is a candidate answer, and each fact is two edges, one a direction. An answer's
odds are its plain odds times (1 + the sum of its edges' support). So a fact can only raise an answer, each has an
exact share in it, and an answer that no fact reaches keeps its plain odds. A concept enters only through
cues, such as its likeness to the question, and a relation through the embedding of its wording, so those that were
never seen in training work too.

Shapes: B questions, N nodes and E edges of all of them, R relations, D the embedding size, W the width.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgvqa.geometric import Data, MessagePassing, scatter
from kgvqa.models.guesser import Guesser, spread
from kgvqa.models.layers import two_layers
from kgvqa.models.reasoner_config import ReasonerConfig

NODE_CUES, EDGE_CUES = 22, 7
CONTEXT_SCALE, RELATION_SCALE = 0.1, 0.15  # Embeddings are far easier to learn by heart than cues are.
RELATION_DROPOUT = 0.15  # It must learn to read a relation from the cues too, for those that it will not know.


@dataclass(frozen=True)
class Verdict:
    """Log-probabilities. For each question, the answers and `other` sum to 1, and an answer holds its edges."""

    answers: Tensor  # (N,)
    edges: Tensor  # (E,): that the answer is the edge's end, and is so because of it
    other: Tensor  # (B,): that no node is the answer


def log_sum(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """logsumexp by group. An empty group gives a very low number, and no infinity."""
    peaks = scatter(values.detach(), groups, dim_size=count, reduce="max")
    totals: Tensor = scatter((values - peaks[groups]).exp(), groups, dim_size=count)
    return torch.where(totals > 0, totals.clamp(min=1e-30).log() + peaks, -1e4)


class FactPassing(MessagePassing):  # type: ignore[misc]
    """Each node hears of its most telling facts."""

    def __init__(self, width: int) -> None:
        super().__init__(aggr="add")
        self.sender, self.receiver, self.update_node = (nn.Linear(width, width) for _ in range(3))
        self.norm = nn.LayerNorm(width)

    def forward(self, nodes: Tensor, edge_index: Tensor, edges: Tensor) -> Tensor:
        heard = self.propagate(edge_index, sent=self.sender(nodes), received=self.receiver(nodes), edges=edges)
        updated: Tensor = self.norm(nodes + self.update_node(heard.log1p()))
        return updated

    def message(self, sent_j: Tensor, received_i: Tensor, edges: Tensor) -> Tensor:
        return functional.relu(sent_j + received_i + edges)


class FactNetwork(nn.Module):
    centres: Tensor  # (2, D): of questions, and of terms

    def __init__(self, config: ReasonerConfig, size: int) -> None:
        super().__init__()
        width = config.width
        self.register_buffer("centres", torch.zeros(2, size))
        self.context = nn.Sequential(nn.Dropout(0.3), nn.Linear(2 * size, 3 * width))
        self.relation = nn.Linear(size, 4 * width, bias=False)
        self.node_cues, self.edge_cues = nn.Linear(NODE_CUES, width), nn.Linear(EDGE_CUES, width)
        self.node = nn.Sequential(nn.ReLU(), nn.Dropout(config.dropout), nn.Linear(width, width))
        self.passing = FactPassing(width)
        self.start, self.end = nn.Linear(width, width), nn.Linear(width, width)
        self.plain = two_layers(width, width, 1, 0)
        self.support = nn.Sequential(nn.ReLU(), two_layers(width, width // 2, 1, 0))
        self.node_shortcut, self.edge_shortcut = nn.Linear(NODE_CUES, 1), nn.Linear(EDGE_CUES, 1)
        self.trust = nn.Parameter(torch.tensor(-2.0))
        self.other = nn.Parameter(torch.tensor(-1.0))
        with torch.no_grad():  # It starts from the guessers' opinion and the semantic retriever's: the first cues.
            for shortcut in (self.node_shortcut, self.edge_shortcut):
                shortcut.weight.zero_()[0, 0] = 3
            self.edge_shortcut.bias.fill_(-2)

    def forward(self, graph: Data) -> Verdict:
        """`graph` is a batch of subgraphs, whose edges point into its `relation_vectors`."""
        starts, ends = graph.edge_index
        question_of_node, questions = graph.batch, len(graph.question)
        context = torch.cat([spread(graph.question, self.centres[0]), spread(graph.seen, self.centres[1])], 1)
        node_shift, edge_gate, edge_shift = (CONTEXT_SCALE * self.context(context)).chunk(3, 1)  # each (B, W)

        nodes = self.node(self.node_cues(graph.x) + 0.5 * node_shift.index_select(0, question_of_node))  # (N, W)
        plain = (self.plain(nodes) + self.node_shortcut(graph.x))[:, 0].float()

        edges = self.edge_cues(graph.edge_attr) + self._relations(graph, edge_gate, edge_shift)  # (E, W)
        nodes = self.passing(nodes, graph.edge_index, edges)
        joined = self.start(nodes).index_select(0, starts) + self.end(nodes).index_select(0, ends) + edges
        support = (self.support(joined) + self.edge_shortcut(graph.edge_attr))[:, 0].float()
        # A weight can only speak for its fact: nothing may be learned from which values a source happens to use.
        support = support + functional.softplus(self.trust) * graph.edge_weight.clamp(min=0).log1p()

        answers = plain + functional.softplus(log_sum(support, ends, len(plain)))
        total = torch.logaddexp(log_sum(answers, question_of_node, questions), self.other)
        plain = plain - total[question_of_node]
        return Verdict(answers - total[question_of_node], plain[ends] + support, self.other - total)

    def _relations(self, graph: Data, gate: Tensor, shift: Tensor) -> Tensor:
        """How each edge's relation, in its direction, suits its question: (E, W)."""
        own, gated = (RELATION_SCALE * self.relation(spread(graph.relation_vectors, self.centres[1]))).chunk(2, 1)
        own, gated = (part.reshape(-1, gate.shape[1]) for part in (own, gated))  # (2R, W)
        suited = own + gated * gate[:, None]  # (B, 2R, W)
        if self.training:
            suited = suited * (torch.rand(len(gate), 1, 1, device=gate.device) > RELATION_DROPOUT)
        rows = graph.batch[graph.edge_index[1]] * len(own) + 2 * graph.relation + graph.backward
        return torch.index_select((suited + 0.5 * shift[:, None]).flatten(0, 1), 0, rows)


class Reasoner(nn.Module):
    def __init__(
        self, config: ReasonerConfig, *, size: int, guesser_size: int, feature_size: int, answers: int
    ) -> None:
        super().__init__()
        self.guessers = nn.ModuleList(
            Guesser(guesser_size, feature_size, answers, config.guesser_width) for _ in range(config.guessers)
        )
        self.network = FactNetwork(config, size)

    @property
    def all_guessers(self) -> list[Guesser]:
        return [guesser for guesser in self.guessers if isinstance(guesser, Guesser)]
