"""torch's fused AdamW, through its functional API.

`torch.optim.AdamW` computes the same, but imports torch's compiler, which takes longer than a
vehicle's round of training.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float = 1e-3, weight_decay: float = 0.0
    ) -> None:
        self.learning_rate, self._weight_decay = learning_rate, weight_decay
        self._parameters = list(parameters)
        self._means = [torch.zeros_like(each) for each in self._parameters]
        self._squares = [torch.zeros_like(each) for each in self._parameters]
        self._steps = [torch.zeros((), device=each.device) for each in self._parameters]

    def zero_grad(self) -> None:
        for each in self._parameters:
            each.grad = None

    @torch.no_grad()
    def step(self) -> None:
        gradients = {k: p.grad for k, p in enumerate(self._parameters) if p.grad is not None}
        adamw(
            params=[self._parameters[k] for k in gradients],
            grads=list(gradients.values()),
            exp_avgs=[self._means[k] for k in gradients],
            exp_avg_sqs=[self._squares[k] for k in gradients],
            max_exp_avg_sqs=[],
            state_steps=[self._steps[k] for k in gradients],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )
