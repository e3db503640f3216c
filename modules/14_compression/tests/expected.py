"""PyTorch's results for module 14."""

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune
from torch_cases import add, differentiated, rand, save

values = torch.cat([torch.randn(12) * 10.0**power for power in (0, -6, 4)]).float()
for dtype in (torch.bfloat16, torch.float16):
    add("convert", x=values, dtype=str(dtype).removeprefix("torch."), out=values.to(dtype).float())

for shape, block in [((1, 4), 4), ((3, 16), 8)]:
    blocks = torch.randn(shape).float().reshape(-1, block)
    scales = blocks.abs().amax(1) / 127
    zeros = torch.zeros(len(blocks), dtype=torch.int32)
    rounded = torch.fake_quantize_per_channel_affine(blocks, scales, zeros, 0, -127, 127)
    codes = (rounded / scales[:, None]).round().reshape(shape)
    x = blocks.reshape(shape)
    add("quantize", x=x, block=block, out=codes, out_scales=scales.reshape(len(x), -1))

for sizes, amount in [((3, 2), 0.5), ((5, 2), 0.25), ((7, 5), 0.9)]:
    layer = nn.Linear(*sizes).float()
    weight = layer.weight.detach().clone()
    prune.l1_unstructured(layer, "weight", amount)
    add("mask", weight=weight, amount=amount, out=layer.weight_mask)

for sizes, amount in [((2, 4), 0.5), ((5, 9), 0.6)]:
    layer = nn.Linear(*sizes).float()
    weight = layer.weight.detach().clone()
    prune.ln_structured(layer, "weight", amount, n=2, dim=0)
    add("neurons", weight=weight, amount=amount, out=weight[layer.weight_mask[:, 0] == 1])

for shape in [(2, 3), (5, 7)]:
    matrix = rand(*shape).detach().relu()
    csr = matrix.to_sparse_csr()
    columns, starts = csr.col_indices(), csr.crow_indices()
    add("csr", matrix=matrix, out=csr.values(), out_columns=columns, out_starts=starts)

for shape, temperature, alpha in [((1, 3), 1.0, 1.0), ((2, 3), 2.0, 1.0), ((4, 5), 4.0, 0.75)]:
    student, teacher = rand(*shape), rand(*shape).detach()
    targets = torch.randint(shape[1], shape[:1])
    guess, lesson = (student / temperature).log_softmax(1), (teacher / temperature).softmax(1)
    soft = functional.kl_div(guess, lesson, reduction="batchmean") * temperature**2
    loss = alpha * soft + (1 - alpha) * functional.cross_entropy(student, targets)
    add(
        "distill",
        student=student,
        teacher=teacher,
        targets=targets,
        temperature=temperature,
        alpha=alpha,
        **differentiated(loss, student=student),
    )


def rounded_blocks(matrix: torch.Tensor, bits: int) -> torch.Tensor:
    """What the codes stand for: 8 bits as in quantize.h, or 4 as in int4.h."""
    pieces = []
    for piece in matrix.double().split(32, dim=1):
        extreme = piece.gather(1, piece.abs().argmax(1, keepdim=True))
        scale = extreme.abs() / 127 if bits == 8 else (extreme / -8).bfloat16().double()
        pieces.append((piece / scale).round().clamp(max=2 ** (bits - 1) - 1) * scale)
    return torch.cat(pieces, dim=1)


for rows, outputs, inputs in [(1, 2, 5), (2, 3, 40)]:
    x, weight, bias = (rand(*s).detach() for s in [(rows, inputs), (outputs, inputs), (outputs,)])
    out = functional.linear(rounded_blocks(x, 8), rounded_blocks(weight, 4), bias)
    add("int4", x=x, weight=weight, bias=bias, out=out)

for shape in [(2, 3), (4, 7)]:
    matrix = rand(*shape).detach()
    q, r = torch.linalg.qr(matrix.T)
    add("qr", rows=matrix, out=(q * r.diagonal().sign()).T)

for shape, rank in [((2, 3), 1), ((5, 3), 2), ((10, 12), 2)]:
    matrix = rand(*shape).detach()
    u, s, vh = torch.linalg.svd(matrix, full_matrices=False)
    error = torch.linalg.norm(matrix - u[:, :rank] * s[:rank] @ vh[:rank]).item()
    add("svd", a=matrix, rank=rank, out=s, out_error=error)

save(__file__)
