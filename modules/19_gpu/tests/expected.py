"""PyTorch's results for module 19. The other kernels are checked against their CPU twins."""

from torch_cases import add, rand, save

for count in [1, 8, 19]:
    a, b = rand(count), rand(count)
    add("add", a=a, b=b, out=a + b)

save(__file__)
