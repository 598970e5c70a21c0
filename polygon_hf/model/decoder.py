"""The decoder, one token at a time, over a static cache."""

from functools import partial

import torch
from torch import Tensor

from polygon_hf.model.network import attend, encode, run_block
from polygon_hf.model.packing import MASKED, Packed
from polygon_hf.model.weights import Weights

GROWTH = 16  # positions by which the cache grows when shapes are free to change


class Decoder:
    """Decodes `beams` hypotheses of each sentence.

    The hypotheses of a sentence share one cache of [position, beam] slots, and each has a mask of the
    slots it descends from. Beam search therefore reorders small masks and never the cache.

    With `static`, every step runs the same operations on the same memory, as a CUDA graph needs.
    """

    def __init__(self, weights: Weights, source: Packed, beams: int, steps: int, static: bool) -> None:
        self.weights, self.beams, self.static = weights, beams, static
        states = encode(weights, source)
        dtype = torch.float32 if states.is_cpu else states.dtype  # quickest for few queries and changing shapes
        self.memory = [[x.to(dtype) for x in source.spread(block.cross_kv(states), 2)] for block in weights.decoder]
        self.source_mask = source.key_mask()
        self.head_width = weights.width // weights.heads
        room = steps if static else min(steps, source.width + GROWTH // 2)
        shape = (2, source.rows, weights.heads, room * beams, self.head_width)
        allocate = states.new_zeros if static else states.new_empty
        self.cache = [allocate(shape, dtype=dtype) for _ in weights.decoder]
        self.ancestry = torch.full((source.rows, beams, steps * beams), MASKED, device=weights.device)
        self.own_slot = torch.full((beams, beams), MASKED, device=weights.device).fill_diagonal_(0)
        self.position = torch.zeros(1, dtype=torch.long, device=weights.device)
        self.slots = torch.arange(beams, device=weights.device)
        self.visible = steps * beams if static else 0

    def step(self, tokens: Tensor) -> Tensor:
        """The last tokens [sentences, beams] give the states that predict the next, [sentences * beams, width]."""
        weights, sentences = self.weights, len(tokens)
        if not self.static:
            self.visible += self.beams
            if self.visible > self.cache[0].shape[3]:
                self.cache = [torch.nn.functional.pad(layer, (0, 0, 0, GROWTH * self.beams)) for layer in self.cache]
        self.ancestry.index_copy_(2, self.slots, self.own_slot.expand(sentences, -1, -1))
        mask = self.ancestry[:, None, :, : self.visible].expand(-1, weights.heads, -1, -1).flatten(0, 1)
        x = weights.embed(weights.target, tokens.view(-1), self.position)
        for block, cache, memory in zip(weights.decoder, self.cache, self.memory, strict=True):
            x = run_block(block, x, partial(self._own, cache, mask), partial(self._cross, memory))
        self.position += 1
        self.slots += self.beams
        return x

    def state(self) -> list[Tensor]:
        """All that a step reads or writes, but for the weights."""
        memory = [x for layer in self.memory for x in layer]
        return [*memory, *self.cache, self.source_mask, self.ancestry, self.position, self.slots]

    def _split(self, x: Tensor, parts: int) -> Tensor:
        """[sentences * beams, parts * width] to [parts, sentences, heads, beams, head width]."""
        x = x.view(-1, self.beams, parts, self.weights.heads, self.head_width).permute(2, 0, 3, 1, 4)
        return x.to(self.cache[0].dtype, memory_format=torch.contiguous_format)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        x = attend(query.flatten(0, 1), key, value, mask).view(query.shape).transpose(1, 2)
        return x.to(self.weights.dtype, memory_format=torch.contiguous_format).reshape(-1, self.weights.width)

    def _own(self, cache: Tensor, mask: Tensor, qkv: Tensor) -> Tensor:
        qkv = self._split(qkv, 3)
        if self.static:
            cache.index_copy_(3, self.slots, qkv[1:])
        else:
            cache.narrow(3, self.visible - self.beams, self.beams).copy_(qkv[1:])
        key, value = cache.narrow(3, 0, self.visible).flatten(1, 2).unbind()
        return self._attend(qkv[0], key, value, mask)

    def _cross(self, memory: list[Tensor], query: Tensor) -> Tensor:
        return self._attend(self._split(query, 1)[0], memory[0], memory[1], self.source_mask)

    def follow(self, parents: Tensor) -> None:
        """Hypothesis j of each sentence now continues hypothesis parents[:, j]."""
        seen = self.ancestry[:, :, : self.visible]
        seen.copy_(seen.gather(1, parents[:, :, None].expand_as(seen)))

    def keep(self, sentences: Tensor) -> None:
        """Drop the other sentences."""
        heads = self.weights.heads
        rows = (sentences[:, None] * heads + torch.arange(heads, device=sentences.device)).view(-1)
        self.memory = [[x.index_select(0, rows) for x in layer] for layer in self.memory]
        self.source_mask = self.source_mask.index_select(0, rows)
        self.ancestry = self.ancestry.index_select(0, sentences)
        for i, old in enumerate(self.cache):
            self.cache[i] = old.new_empty(2, len(sentences), *old.shape[2:])
            self.cache[i][:, :, :, : self.visible] = old[:, :, :, : self.visible].index_select(1, sentences)
