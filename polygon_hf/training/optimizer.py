"""Muon for weight matrices (Jordan et al. 2024), and fused AdamW for the rest."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from transformers import TrainingArguments

from polygon_hf.model.threads import MOST_WORKERS, side_by_side

MOMENTUM = 0.9
UPDATE_SIZE = 0.4  # root mean square of an update, in learning rates
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 3


def orthogonalise(x: Tensor) -> Tensor:
    """Bring the singular values of [matrices, rows, columns] near to one, for rows <= columns."""
    a, b, c = NEWTON_SCHULZ
    x = x / torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        step = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        step.diagonal(dim1=1, dim2=2).add_(a)
        x = step @ x
    return x


class Muon(torch.optim.AdamW):
    """Updates are scaled so that one learning rate serves both. Matrices of one shape go together."""

    def __init__(self, model: nn.Module, args: TrainingArguments, dtype: torch.dtype) -> None:
        named = [(name, p) for name, p in model.named_parameters() if p.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [p for name, p in named if p.ndim == 2 and ".layers." in name]},
            {"params": [p for name, p in named if p.ndim == 2 and ".layers." not in name]},
            {"params": [p for _, p in named if p.ndim < 2], "weight_decay": 0.0},
        ]
        betas = (args.adam_beta1, args.adam_beta2)
        super().__init__(groups, args.learning_rate, betas, args.adam_epsilon, args.weight_decay, fused=True)
        self._step_supports_amp_scaling = False  # so a gradient scaler unscales, and skips steps, for us
        self.dtype = dtype if dtype == torch.bfloat16 else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        by_shape: dict[tuple[int, ...], list[Tensor]] = defaultdict(list)
        for parameter in group["params"]:
            if parameter.grad is not None:
                by_shape[tuple(parameter.shape)].append(parameter)
        on_cpu = group["params"] and group["params"][0].is_cpu
        side_by_side(self._step_matrices, list(by_shape.values()), MOST_WORKERS if on_cpu else 1)
        return super().step(closure)

    def _step_matrices(self, parameters: list[Tensor]) -> None:
        """All of one shape."""
        group, (rows, columns) = self.param_groups[0], parameters[0].shape
        updates = parameters[0].new_empty(len(parameters), rows, columns, dtype=self.dtype)
        for parameter, update in zip(parameters, updates, strict=True):
            state, gradient = self.state[parameter], parameter.grad
            assert gradient is not None
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(parameter))
            update.copy_(gradient.lerp_(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM))
            parameter.grad = None  # AdamW passes it by
        updates = orthogonalise(updates.mT).mT if rows > columns else orthogonalise(updates)
        torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(parameters, updates.unbind(), alpha=-UPDATE_SIZE * max(rows, columns) ** 0.5 * group["lr"])
