"""The training loops that ours is compared with. Both run a stock Marian model, on padded batches of like length."""

import torch
import torch.nn.functional as F


class Stock:
    """`generate` and `forward` of transformers."""

    def __init__(self, network) -> None:
        self.network = network

    def generate(self, inputs, longest: int) -> torch.Tensor:
        return self.network.eval().generate(**inputs, num_beams=1, max_length=longest)

    def loss(self, inputs, labels: torch.Tensor) -> torch.Tensor:
        ignored = labels.masked_fill(labels == self.network.config.pad_token_id, -100)
        return self.network.train()(**inputs, labels=ignored, use_cache=False).loss


class Lean:
    """Written by hand, as research code is: greedy decoding over a cache, and logits for real tokens only."""

    def __init__(self, network) -> None:
        self.network, self.config = network, network.config
        self.encoder, self.decoder = network.get_encoder(), network.get_decoder()
        self.dropout = 0.0

    def _embed(self, stack, tokens: torch.Tensor, start: int = 0) -> torch.Tensor:
        positions = stack.embed_positions.weight[start : start + tokens.shape[1]]
        return F.dropout(stack.embed_tokens(tokens) * self.config.d_model**0.5 + positions, self.dropout)

    def _heads(self, x: torch.Tensor) -> torch.Tensor:
        return x.unflatten(2, (self.config.decoder_attention_heads, -1)).transpose(1, 2)

    def _memory(self, attention, x: torch.Tensor) -> list[torch.Tensor]:
        return [self._heads(attention.k_proj(x)), self._heads(attention.v_proj(x))]

    def _attend(self, attention, norm, x: torch.Tensor, memory: list[torch.Tensor], **mask) -> torch.Tensor:
        mixed = F.scaled_dot_product_attention(self._heads(attention.q_proj(x)), *memory, **mask)
        return norm(x + F.dropout(attention.out_proj(mixed.transpose(1, 2).flatten(2)), self.dropout))

    def _feed_forward(self, layer, x: torch.Tensor) -> torch.Tensor:
        return layer.final_layer_norm(x + F.dropout(layer.fc2(layer.fc1(x).relu()), self.dropout))

    def _encode(self, inputs) -> tuple[list[list[torch.Tensor]], torch.Tensor]:
        """Each decoder layer's keys and values of the source, and its mask."""
        x, mask = self._embed(self.encoder, inputs.input_ids), inputs.attention_mask[:, None, None].bool()
        for layer in self.encoder.layers:
            own = self._memory(layer.self_attn, x)
            x = self._attend(layer.self_attn, layer.self_attn_layer_norm, x, own, attn_mask=mask)
            x = self._feed_forward(layer, x)
        return [self._memory(layer.encoder_attn, x) for layer in self.decoder.layers], mask

    def _decode(self, tokens: torch.Tensor, source: tuple, cache: dict, start: int = 0) -> torch.Tensor:
        x, (memories, mask) = self._embed(self.decoder, tokens, start), source
        for layer, memory in zip(self.decoder.layers, memories, strict=True):
            own = self._memory(layer.self_attn, x)
            own = cache[layer] = [torch.cat(pair, 2) for pair in zip(cache[layer], own, strict=True)] if start else own
            x = self._attend(layer.self_attn, layer.self_attn_layer_norm, x, own, is_causal=not start)
            x = self._attend(layer.encoder_attn, layer.encoder_attn_layer_norm, x, memory, attn_mask=mask)
            x = self._feed_forward(layer, x)
        return x

    def _logits(self, states: torch.Tensor) -> torch.Tensor:
        return F.linear(states, self.network.lm_head.weight, self.network.final_logits_bias[0])

    def generate(self, inputs, longest: int) -> torch.Tensor:
        self.dropout, pad = 0.0, self.config.pad_token_id
        source, cache = self._encode(inputs), {}
        tokens = [torch.full_like(inputs.input_ids[:, :1], pad)]
        ended = torch.zeros_like(tokens[0], dtype=torch.bool)
        while len(tokens) < longest and not ended.all():
            best = self._logits(self._decode(tokens[-1], source, cache, len(tokens) - 1)).argmax(2)
            tokens.append(best.masked_fill(ended, pad))
            ended |= best == self.config.eos_token_id
        return torch.cat(tokens, 1)

    def loss(self, inputs, labels: torch.Tensor) -> torch.Tensor:
        self.dropout, pad = self.config.dropout, self.config.pad_token_id
        states = self._decode(F.pad(labels[:, :-1], (1, 0), value=pad), self._encode(inputs), {})
        return F.cross_entropy(self._logits(states[labels != pad]), labels[labels != pad])
