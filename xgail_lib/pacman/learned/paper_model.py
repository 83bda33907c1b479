"""The paper's learned explainer (Wang and others, section 4). The seven rows of Table 1 are its settings."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from xgail_lib.errors import InputError
from xgail_lib.pacman.language import PHRASES, ROLES, Explanation
from xgail_lib.pacman.learned.encoders import Encoder, centred
from xgail_lib.pacman.learned.pairs import SALIENCY_SCALE, Inputs
from xgail_lib.pacman.saliency import MAP_SIZE
from xgail_lib.pacman.scene import Move

# Table 1, in the order that Table 2 numbers it: name -> encoder, how many of the three inputs, attention.
TABLE_1 = {
    "CNN+GRU": ("proposed", 3, False),
    "ResNet+GRU (state only)": ("ResNet", 1, False),
    "ResNet+ATTEN+GRU": ("ResNet", 3, True),
    "VGG+GRU (state only)": ("VGG", 1, False),
    "VGG+ATTEN+GRU": ("VGG", 3, True),
    "CNN+GRU (state only)": ("proposed", 1, False),
    "CNN+ATTEN+GRU": ("proposed", 3, True),
}
WINDOW, EMBEDDING, LONGEST = 5, 32, 56


def words_of(text: str) -> list[str]:
    return re.findall(r"[\w-]+|[.,]", text)


_ALL_WORDS = " ".join(
    ["Pac-Man moves and. As a result, she is", *(move.word for move in Move), *ROLES, *PHRASES]
)
VOCABULARY = ["<pad>", "<start>", "<end>", *sorted(set(words_of(_ALL_WORDS)))]
PAD, START, END = range(3)


class PaperExplainer(nn.Module):
    """Encoders for up to three inputs, and a GRU that attends to them as it writes.

    A `size` of 50 averages the inputs down to half their side first, which makes training five times cheaper.
    With `raw_frames` the frames are not `centred`, and the proposed encoder learns little from them.
    """

    def __init__(
        self,
        variant: str = "CNN+ATTEN+GRU",
        width: int = 32,
        dropout: float = 0.1,
        size: int = MAP_SIZE,
        raw_frames: bool = False,
    ) -> None:
        super().__init__()
        if variant not in TABLE_1:
            raise InputError(f"There is no variant {variant!r}. Choose from {', '.join(TABLE_1)}.")
        self.settings: dict[str, Any] = {"variant": variant, "width": width, "dropout": dropout, "size": size}
        self.settings["raw_frames"] = raw_frames
        family, inputs, attends = TABLE_1[variant]
        code, hidden = 4 * width, 8 * width
        self.encoders = nn.ModuleList(
            Encoder(family, channels, width, code, pooled=index > 0, dropout=dropout)
            for index, channels in enumerate((15, 5, 6)[:inputs])
        )
        self.embedding = nn.Embedding(len(VOCABULARY), EMBEDDING, padding_idx=PAD)
        self.word_filter = nn.Conv2d(1, 1, 5, padding=2, bias=False)
        self.attention = nn.Linear(hidden + WINDOW * EMBEDDING, inputs) if attends else None
        self.mix = nn.Linear(WINDOW * EMBEDDING + inputs * code, hidden)
        self.gru = nn.GRUCell(hidden, hidden)
        self.output = nn.Linear(hidden, len(VOCABULARY))

    def encode(self, inputs: Inputs) -> Tensor:
        """Eqs. 1 to 3: (B, inputs, code)."""
        factor = inputs.frames.shape[-1] // self.settings["size"]
        frames, positions, saliency = (
            nn.functional.avg_pool2d(x, factor) if factor > 1 else x for x in inputs
        )
        frames = frames if self.settings["raw_frames"] else centred(frames)
        images = frames, positions, (saliency / SALIENCY_SCALE).asinh()
        return torch.stack([encoder(image) for encoder, image in zip(self.encoders, images, strict=False)], 1)

    def read(self, words: Tensor) -> Tensor:
        """Eq. 4: c_t from the WINDOW words that end at t, and from no later one. (B, T) -> (B, T, ·)."""
        windows = nn.functional.pad(words, (WINDOW - 1, 0), value=PAD).unfold(1, WINDOW, 1)
        # A convolution is linear, and with one channel it is far quicker as a matrix.
        basis = torch.eye(WINDOW * EMBEDDING, device=words.device).view(-1, 1, WINDOW, EMBEDDING)
        return self.embedding(windows).flatten(2) @ self.word_filter(basis).flatten(1)

    def step(self, codes: Tensor, c: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        """Eqs. 5 and 6 and the GRU: the next hidden state, and the attention a over the inputs."""
        if self.attention is None:
            a = codes.new_full(codes.shape[:2], 1 / codes.shape[1])
        else:
            a = self.attention(torch.cat([h, c], dim=1)).softmax(dim=1)
        g = self.mix(torch.cat([c, (a[..., None] * codes).flatten(1)], dim=1)).relu()
        return self.gru(g, h), a

    def forward(self, inputs: Inputs, words: Tensor) -> Tensor:
        """(B, T, vocabulary): the logits of the word that follows each of `words`."""
        codes, states = self.encode(inputs), []
        h = codes.new_zeros(len(codes), self.gru.hidden_size)
        for c in self.read(words).unbind(1):
            h, _ = self.step(codes, c, h)
            states.append(h)
        return self.output(torch.stack(states, dim=1))

    def loss(self, inputs: Inputs, targets: Tensor) -> Tensor:
        """Eq. 7: the negative log likelihood of a sentence in nats, averaged over the batch."""
        words = targets[:, : int((targets != PAD).sum(dim=1).max())]
        logits = self(inputs, words[:, :-1]).flatten(0, 1)
        total = nn.functional.cross_entropy(logits, words[:, 1:].flatten(), ignore_index=PAD, reduction="sum")
        return total / len(words)

    @staticmethod
    def targets(explanations: Sequence[Explanation]) -> Tensor:
        """(N, T) word numbers, from <start> to <end> and then padded."""
        sentences = [[START, *map(VOCABULARY.index, words_of(item.text)), END] for item in explanations]
        return nn.utils.rnn.pad_sequence([*map(torch.tensor, sentences)], batch_first=True, padding_value=PAD)

    @torch.no_grad()
    def write(self, inputs: Inputs) -> tuple[list[list[str]], Tensor]:
        """Free greedy decoding: each sentence's words, and the attention (B, T, inputs) behind each word."""
        codes, attention = self.encode(inputs), []
        h = codes.new_zeros(len(codes), self.gru.hidden_size)
        words = torch.full((len(codes), 1), START, device=codes.device)
        while words.shape[1] <= LONGEST and not (words == END).any(dim=1).all():
            h, a = self.step(codes, self.read(words[:, -WINDOW:])[:, -1], h)
            words = torch.cat([words, END + self.output(h)[:, END:].argmax(dim=1, keepdim=True)], dim=1)
            attention.append(a)
        sentences = [row[1 : [*row, END].index(END)] for row in words.tolist()]
        return [[VOCABULARY[word] for word in row] for row in sentences], torch.stack(attention, dim=1)

    def speak(self, inputs: Inputs) -> list[str]:
        return [re.sub(r" ([.,])", r"\1", " ".join(words)) for words in self.write(inputs)[0]]
