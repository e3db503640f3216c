"""PyTorch's results for module 08."""

import torch
from torch.utils.data import DataLoader, Subset, TensorDataset
from torch_cases import add, rand, save

for shape, indices in [((3, 2), [2, 0]), ((4, 1, 2, 2), [3, 3, 1]), ((2,), [1])]:
    pixels = torch.randint(256, shape, dtype=torch.uint8)
    y = torch.randint(10, shape[:1])
    rows = torch.tensor(indices)
    out_x, out_y = TensorDataset(pixels, y)[rows]
    add("tensors", x=pixels, y=y, indices=rows, out_x=out_x / 255, out_y=out_y)

for length, size in [(6, 3), (7, 3), (2, 5), (0, 4), (5, 1)]:
    for drop_last in (False, True):
        loader = DataLoader(TensorDataset(torch.arange(length)), size, drop_last=drop_last)
        add("loader", length=length, batch_size=size, drop_last=drop_last, out=len(loader))

x, y, kept = rand(6, 2), torch.arange(6), torch.tensor([5, 0, 3, 1, 4])
for number, (out_x, out_y) in enumerate(DataLoader(Subset(TensorDataset(x, y), kept.tolist()), 2)):
    add("batches", x=x, y=y, subset=kept, batch_size=2, batch=number, out_x=out_x, out_y=out_y)

for shape in [(4, 2), (3, 2, 3), (2, 3, 2, 2)]:
    x = rand(*shape)
    others = [d for d in range(x.ndim) if d != 1]
    std, mean = torch.std_mean(x, others, correction=0)
    add("stats", x=x, out_mean=mean, out_std=std)
    mean, std = rand(shape[1]), rand(shape[1], low=0.5)
    out = ((x.movedim(1, -1) - mean) / std).movedim(-1, 1)
    add("normalize", x=x, mean=mean, std=std, out=out)

save(__file__)
