import pytest
import torch
from harness import aclnn, assert_close, compare, fails, rand


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize(
    ("n_fft", "options"),
    [
        (16, {}),
        (15, {"hop_length": 7, "win_length": 6, "normalized": True}),
        (1, {"hop_length": 1000}),
        (64, {"onesided": False, "return_complex": False}),
    ],
)
def test_stft(dtype, batch, n_fft, options):
    options = {"return_complex": True, "center": False} | options
    x = rand(*batch, 70, dtype=dtype)
    for window in None, rand(options.get("win_length", n_fft), dtype=dtype, low=0, high=1):
        compare(torch.stft, x, n_fft, window=window, **options)


def test_stft_gradient():
    compare(lambda x: torch.stft(x, 16, return_complex=False), rand(2, 70), grad=True)


@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        ((21, 4, 8), "nFft is 21"),
        ((8, 0, 8), "hopLength is 0"),
        ((8, 4, 9), "winLength is 9"),
        ((8, 4, 6), r"window has shape \[8\]"),
        ((8, 2, 8), r"out has shape \[5, 4, 2\]"),
    ],
)
def test_stft_refuses(lengths, message):
    with fails(message):
        aclnn.aclStft(rand(20), rand(8), rand(5, 4, 2), *lengths, False, True, False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
@pytest.mark.parametrize(("n_fft", "win_length"), [(513, 513), (1024, 1024), (1000, 301)])
def test_long_frames(dtype, n_fft, win_length):
    x, window = rand(2, 1500, dtype=dtype), rand(win_length, dtype=dtype, low=0, high=1)
    options = {"win_length": win_length, "center": False, "normalized": True}
    compare(torch.stft, x, n_fft, window=window, return_complex=True, **options)
    compare(torch.stft, x[0], n_fft, return_complex=False, **options)


def test_a_frame_whose_basis_would_not_fit_in_memory():
    x = rand(100003, dtype=torch.float64)
    compare(torch.stft, x, len(x), center=False, normalized=True, return_complex=True)


@pytest.mark.parametrize(("n", "norm"), [(1, 1), (4, 2), (7, 3), (12, 1)])
def test_rfft(n, norm):
    x = rand(2, 7, 3)
    expected = torch.view_as_real(
        torch.fft.rfft(x, n, 1, ["backward", "forward", "ortho"][norm - 1])
    )
    assert_close(aclnn.aclRfft1D(x, n, -2, norm, torch.empty(expected.shape)), expected)
    with fails("norm is 4"):
        aclnn.aclRfft1D(x, n, 1, 4, torch.empty(expected.shape))


@pytest.mark.parametrize("length", [7, 400, 512])
@pytest.mark.parametrize("window", [torch.hann_window, torch.hamming_window, torch.blackman_window])
def test_windows(window, length):
    assert_close(window(length, dtype=torch.float32, device="npu"), window(length))
    # With no type, torch-npu makes the window in int64. That must not pass for a result.
    with pytest.raises(RuntimeError, match="cannot hold a result of type float32"):
        window(length, device="npu")
