"""For tests/cli/pytorch_test.sh, in a built copy of examples/pytorch: pytorch_checks.py DEVICE"""

import ctypes
import sys
import unittest

import kindling_ops
import torch
from kindling_ops import rms_norm
from torch import Tensor, nn
from torch.testing import assert_close

DEVICE = sys.argv.pop(1)
spy = ctypes.CDLL("./spy.so").spy_on_launches
spy.restype = ctypes.c_char_p


def randn(*shape: int) -> Tensor:
    return torch.randn(shape, device=DEVICE, requires_grad=True)


def addresses_seen() -> dict[str, int]:
    pairs = (word.split("=") for word in spy().decode().split())
    return {name: int(address, 16) for name, address in pairs}


def addresses(**tensors: Tensor) -> dict[str, int]:
    return {name: t.data_ptr() for name, t in tensors.items()}


class Norm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.weight)


def losses_with(norm: type[nn.RMSNorm]) -> Tensor:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 32), norm(32), nn.Tanh(), nn.Linear(32, 1)).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    x, losses = torch.rand(128, 2, device=DEVICE) * 4 - 2, []
    for _ in range(100):
        loss = nn.functional.mse_loss(model(x), x.prod(1, keepdim=True))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


class Checks(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)

    def match(self, x: Tensor, weight: Tensor, grad: Tensor) -> None:
        ours = rms_norm(x, weight, 1e-5)
        exact = nn.functional.rms_norm(x.double(), weight.shape, weight.double(), 1e-5).float()
        results = [(y, *torch.autograd.grad(y, (x, weight), grad)) for y in (ours, exact)]
        assert_close(*results, rtol=1e-4, atol=1e-4)

    def test_values_and_gradients(self) -> None:
        for shape in [(1,), (7,), (0, 5), (3, 1), (2, 3, 37), (300, 768), (5, 4099)]:
            with self.subTest(shape):
                self.match(randn(*shape), randn(shape[-1]), randn(*shape))

    def test_views(self) -> None:
        self.match(randn(16, 9).t(), randn(32)[::2], randn(1, 1).expand(9, 16))
        self.match(randn(65)[1:].view(4, 16), randn(17)[1:], randn(4, 16))

    def test_opcheck(self) -> None:
        torch.library.opcheck(kindling_ops.forward, (randn(2, 3, 8), randn(8), 1e-5))
        arguments = randn(3, 8), randn(3, 8), randn(8), randn(3)
        torch.library.opcheck(kindling_ops.backward, tuple(t.detach() for t in arguments))

    def test_the_kernels_get_pytorchs_own_memory(self) -> None:
        x, weight, grad = randn(6, 8), randn(8), randn(6, 8)
        spy()
        out, rstd = kindling_ops.forward(x, weight, 1e-5)
        shared = addresses(x=x, weight=weight, rstd=rstd)
        self.assertEqual(addresses_seen(), shared | addresses(out=out))
        with torch.autograd.set_multithreading_enabled(False):  # the spy watches this thread
            grad_x, grad_weight = torch.autograd.grad(out, (x, weight), grad)
        shared |= addresses(grad=grad, grad_x=grad_x, grad_weight=grad_weight)
        self.assertEqual(addresses_seen(), shared)

    def test_training_follows_pytorchs_curve(self) -> None:
        losses = losses_with(Norm)
        self.assertLess(float(losses[-1]), float(losses[0]) / 10)
        assert_close(losses, losses_with(nn.RMSNorm), rtol=1e-2, atol=1e-4)

    def test_mistakes_raise(self) -> None:
        x, weight = randn(3, 8), randn(8)
        self.assertRaisesRegex(TypeError, "x is torch.float64", rms_norm, x.double(), weight)
        self.assertRaisesRegex(TypeError, "weight is torch.float16", rms_norm, x, weight.half())
        self.assertRaisesRegex(ValueError, r"\(7,\), expected \(8,\)", rms_norm, x, randn(7))
        self.assertRaisesRegex(ValueError, r"x has shape \(\)", rms_norm, randn(), weight)
        self.assertRaisesRegex(ValueError, "eps is 0", rms_norm, x, weight, 0.0)
        self.assertRaisesRegex(ValueError, "rstd has", kindling_ops.backward, x, x, weight, weight)

    def test_a_failure_inside_kindling_raises(self) -> None:
        self.assertRaisesRegex(RuntimeError, "-1", kindling_ops.run, kindling_ops.Call(rows=-1))
        self.match(randn(3, 8), randn(8), randn(3, 8))

    @unittest.skipUnless(DEVICE == "cuda", "there is one device")
    def test_two_devices_raise(self) -> None:
        self.assertRaisesRegex(
            ValueError, "weight is on cpu", rms_norm, randn(3, 8), randn(8).cpu()
        )

    @unittest.skipUnless(DEVICE == "cuda", "the CPU has no streams")
    def test_it_keeps_its_place_in_a_stream(self) -> None:
        """A kernel that jumped the queue would read zeros, and so would a reader that did."""
        x, weight = torch.zeros(32768, 4096, device=DEVICE), torch.ones(4096, device=DEVICE)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call, unused-ignore]
            for value in (1.0, -1.0, 1.0, -1.0):
                for _ in range(50):
                    x.zero_()
                last_row = rms_norm(x.fill_(value), weight)[-1].clone()
                assert_close(last_row, weight * value)


unittest.main()
