"""Adam through torch's functional interface."""

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """`torch.optim.Adam` would import the compiler stack, which takes seconds."""

    def __init__(self, parameters: list[Tensor], weight_decay: float = 0) -> None:
        self.weight_decay = weight_decay
        self.states = [
            (tensor, torch.zeros_like(tensor), torch.zeros_like(tensor), tensor.new_zeros(()))
            for tensor in parameters
        ]

    def minimize(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step. A parameter that `loss` does not depend on stays as it is."""
        gradients = torch.autograd.grad(
            loss, [state[0] for state in self.states], allow_unused=True
        )
        rows = [
            (*state, gradient.contiguous())
            for state, gradient in zip(self.states, gradients, strict=True)
            if gradient is not None
        ]
        parameters, means, squares, steps, used_gradients = map(list, zip(*rows, strict=True))
        with torch.no_grad():
            adam(
                parameters,
                used_gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )
