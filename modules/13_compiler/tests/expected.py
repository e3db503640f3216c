"""PyTorch's results for module 13."""

import torch
from torch.nn import functional
from torch_cases import add, differentiated, rand, save

for rows, inner, columns in [(1, 1, 1), (2, 3, 2), (3, 1, 4)]:
    x, w, bias = rand(rows, inner), rand(inner, columns), rand(columns)
    hidden = x @ w + bias
    out = functional.gelu(hidden) * torch.sigmoid(hidden)
    add("layer", x=x, w=w, bias=bias, **differentiated(out, x=x, w=w, bias=bias))

x, weight, bias = rand(2, 2, 3), rand(3), rand(3)
normed = functional.layer_norm(x, (3,), weight, bias, eps=1e-5)
out = torch.softmax(functional.rms_norm(normed + x, (3,), weight, eps=1e-5), -1)
add("norms", x=x, weight=weight, bias=bias, **differentiated(out, x=x, weight=weight, bias=bias))

save(__file__)
