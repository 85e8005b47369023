"""The context Transformer (section 2.2 of the paper): source, relation and neighbours -> a query."""

import torch
from torch import nn

from .iht_config import IHTConfig

GCLS, SOURCE, RELATION, NEIGHBOR = range(4)
HEAD_WIDTH = 64
COSINE_SCALE = 20.0
CORRECTION_SCALE = 0.1  # so that the first few updates cannot drown a source vector of length 1


class ContextLayer(nn.Module):
    """A BERT layer that can compute just its first few outputs."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH if width % HEAD_WIDTH == 0 else 1
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.attention_output = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width, eps=1e-12)
        self.feed_forward = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.output_norm = nn.LayerNorm(width, eps=1e-12)
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: torch.Tensor, present: torch.Tensor, outputs: int) -> torch.Tensor:
        """[queries, slots, width], [queries, slots] -> [queries, outputs, width]"""
        keys, values = self.key_value(states).unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        states = states[:, :outputs]
        queries = self.query(states).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        # Over so few slots, torch's fused attention is no quicker, and on a CPU in bf16 it is far slower.
        scores = (queries @ keys.mT / queries.shape[-1] ** 0.5).where(present[:, None, None], -torch.inf)
        attended = (self.dropout(scores.softmax(-1)) @ values).transpose(1, 2).flatten(2)
        # Most of the work is per slot, so a CPU skips the empty ones. Finding them would make a GPU wait.
        if outputs == 1 or not states.is_cpu:
            return self._update(states, attended)
        (rows,) = present.flatten().nonzero(as_tuple=True)
        filled = self._update(*(part.flatten(0, 1).index_select(0, rows) for part in (states, attended)))
        return (
            filled.new_zeros(present.numel(), filled.shape[1]).index_copy(0, rows, filled).view(states.shape)
        )

    def _update(self, states: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
        states = self.attention_norm(states + self.dropout(self.attention_output(attended)))
        return self.output_norm(states + self.dropout(self.feed_forward(states)))


class ContextTransformer(nn.Module):
    """Reads [GCLS], source, relation and neighbours, which have type embeddings and no positions."""

    def __init__(self, config: IHTConfig) -> None:
        super().__init__()
        self.config = config
        entity_width = config.encoder_config.hidden_size
        self.width = width = config.context_width or entity_width
        resized = width != entity_width
        self.input = nn.Linear(entity_width, width) if resized else nn.Identity()
        self.types = nn.Embedding(4, width)  # [GCLS] is the only token of its type, so this is its embedding
        self.relations = nn.Embedding(2 * config.num_relations, width)
        self.norm = nn.LayerNorm(width, eps=1e-12)
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.ModuleList(ContextLayer(width, config.dropout) for _ in range(config.context_layers))
        self.output = nn.Linear(width, entity_width) if resized or config.residual_query else nn.Identity()
        if config.residual_query:
            self.mixer = nn.Linear(width, width)
        if config.relation_gates:
            self.gates = nn.Embedding(2 * config.num_relations, 2 * entity_width)
        if config.similarity == "cosine":
            self.log_scale = nn.Embedding(2 * config.num_relations, 1)

    def initialize(self) -> None:
        # BERT-base's 0.02, scaled to the width. A narrow layer would otherwise pass almost nothing on.
        for weight in self.layers.parameters():
            if weight.ndim > 1:
                nn.init.normal_(weight, std=0.02 * (768 / self.width) ** 0.5)
        if self.config.residual_query:  # an untrained query is the source's own vector
            for weight in (*self.output.parameters(), *self.mixer.parameters()):
                nn.init.zeros_(weight)
        if self.config.relation_gates:
            nn.init.zeros_(self.gates.weight)
        if self.config.similarity == "cosine":
            nn.init.zeros_(self.log_scale.weight)

    def forward(
        self, vectors: torch.Tensor, relations: torch.Tensor, neighbor_relations: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the [queries, entity width] query vectors and the [queries, width] state of [GCLS].

        Args:
            vectors: [queries, 1 + neighbours, entity width], the source first.
            relations: [queries] directed relations.
            neighbor_relations: [queries, neighbours], with -1 in an empty slot.
        """
        types = self.types.weight
        entities = self.input(vectors.to(types.dtype))
        inputs = [
            types[GCLS].expand(len(vectors), 1, -1),
            self.relations(relations)[:, None] + types[RELATION],
            entities[:, :1] + types[SOURCE],
            entities[:, 1:] + self.relations(neighbor_relations.clamp(min=0)) + types[NEIGHBOR],
        ]
        present = nn.functional.pad(neighbor_relations >= 0, (3, 0), value=True)
        embedded = states = self.dropout(self.norm(torch.cat(inputs, dim=1)))
        for layer in self.layers:
            states = layer(states, present, outputs=1 if layer is self.layers[-1] else states.shape[1])
        state = states[:, 0]

        query = self.output(state).float()
        if self.config.residual_query:
            # The narrow state cannot hold a neighbour's vector, but it can say how much of it to add.
            shares = (embedded[:, 2:] * self.mixer(state)[:, None]).mean(-1) * present[:, 2:]
            source = vectors[:, 0]
            query = source + CORRECTION_SCALE * query + (shares[:, None].float() @ vectors)[:, 0]
            if self.config.relation_gates:
                straight, crossed = self.gates(relations).chunk(2, dim=-1)
                query = query + straight * source + crossed * source.roll(source.shape[1] // 2, dims=-1)
        if self.config.similarity == "cosine":
            query = nn.functional.normalize(query, dim=-1) * COSINE_SCALE * self.log_scale(relations).exp()
        return query, state
