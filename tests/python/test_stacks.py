"""Denoising stacks of frames, and any number of data channels."""

import numpy as np
import pytest
import tifffile
from numpy.lib.stride_tricks import sliding_window_view

import sparsecode as sc
from sparsecode.cli.page_sequences import find_sequences
from sparsecode.restore import passes


def compute_psnr(image, clean):
    return 10 * np.log10(255**2 / np.mean((image - clean) ** 2))


def add_noise(clean, sigma=25):
    return clean + np.random.default_rng(0).normal(0, sigma, clean.shape)


@pytest.fixture
def panning(grey):
    """Eight frames that move by two pixels each."""
    return np.array([grey[130 + i : 178 + i, 120 + 2 * i : 176 + 2 * i] for i in range(8)], float)


def denoise_each(frames):
    return np.array([sc.denoise(frame, 25) for frame in frames])


def test_denoise_stack_follows_motion_and_beats_frame_by_frame(panning):
    noisy = add_noise(panning)
    baseline = compute_psnr(denoise_each(noisy), panning)
    assert compute_psnr(sc.denoise(noisy, 25), panning) > baseline + 2
    assert compute_psnr(sc.denoise(noisy), panning) > baseline + 1.5


def test_denoise_stack_of_repeated_frames_is_no_worse_than_one_frame(panning):
    noisy = add_noise(panning[:1]).repeat(5, axis=0)
    expected = compute_psnr(sc.denoise(noisy[0], 25), panning[0])
    assert compute_psnr(sc.denoise(noisy, 25), panning[0]) > expected - 0.1


def test_denoise_stack_of_unrelated_frames_is_no_worse_than_frame_by_frame(grey):
    clean = sliding_window_view(grey, (48, 48))[100:300:90, 50:400:150].reshape(-1, 48, 48)
    noisy = add_noise(clean)
    expected = compute_psnr(denoise_each(noisy), clean)
    assert compute_psnr(sc.denoise(noisy, 25), clean) > expected - 0.1


def test_denoise_stack_is_bitwise_equal_on_any_threads(grey):
    noisy = add_noise(np.array([grey[i : 90 + i, 100:130] for i in range(3)]))
    np.testing.assert_array_equal(*(sc.denoise(noisy, 25, n_threads=count) for count in (1, 3)))


def test_in_tiles_covers_a_stack_in_bounded_tiles(monkeypatch):
    monkeypatch.setattr(passes, "_STACK_TILE", 20)
    stack = np.random.default_rng(0).random((100, 150, 9, 2))
    result, sizes = np.zeros_like(stack), []
    passes.in_tiles(lambda tile: sizes.append(tile.shape) or 2 * tile, [stack], result, None)
    np.testing.assert_array_equal(result, 2 * stack)
    assert np.all(np.max(sizes, axis=0) <= (30, 84, 14, 2))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_denoise_shares_signal_among_correlated_channels(grey, axis):
    scene = grey[130:178, 120:176].astype(float)
    clean = np.stack([scene * gain + 10 * gain for gain in np.linspace(0.5, 1, 6)])
    noisy = add_noise(clean)
    restored = sc.denoise(np.moveaxis(noisy, 0, axis), 25, channel_axis=axis)
    expected = compute_psnr(denoise_each(noisy), clean)
    assert compute_psnr(np.moveaxis(restored, axis, 0), clean) > expected + 3


def test_denoise_filters_unrelated_channels_as_well_as_separately(grey):
    clean = np.stack([grey[130:194, 120:184], grey[250:314, 300:364]]).astype(float)
    noisy = add_noise(clean)
    expected = compute_psnr(denoise_each(noisy), clean)
    assert compute_psnr(sc.denoise(noisy, 25, channel_axis=0), clean) > expected - 0.3


def test_denoise_keeps_alpha_of_a_stack_unless_channels_are_named(panning):
    noisy = add_noise(np.stack([panning[:2]] * 2, axis=-1))
    np.testing.assert_array_equal(sc.denoise(noisy, 25)[..., 1], noisy[..., 1])
    assert np.std(sc.denoise(noisy, 25, channel_axis=-1)[..., 1] - panning[:2]) < 15


@pytest.mark.parametrize(
    ("shape", "channel_axis", "error", "message"),
    [
        ((20,), "auto", ValueError, r"shape \(20,\)"),
        ((2, 2, 20, 20, 3), "auto", ValueError, "optional axis of frames"),
        ((2, 20, 20, 3), None, ValueError, "channel_axis=None"),
        ((20, 20), -1, ValueError, "channel_axis=-1"),
        ((20, 20, 3), 3, ValueError, "channel_axis: axis 3"),
        ((20, 20, 3), "last", TypeError, "channel_axis must be"),
    ],
)
def test_denoise_rejects_axes_that_do_not_fit(shape, channel_axis, error, message):
    with pytest.raises(error, match=message):
        sc.denoise(np.ones(shape), channel_axis=channel_axis)


def test_find_sequences_separates_interleaved_channels_and_other_shapes(panning, grey):
    other_channel = grey[250:298, 300:356].astype(float)
    pages = [page for frame in panning[:3] for page in (frame, other_channel)] + [grey[:20, :20]]
    assert find_sequences(pages) == [[0, 2, 4], [1, 3, 5], [6]]


def test_denoise_command_gathers_groups_across_pages(panning, run, tmp_path):
    noisy = add_noise(panning).astype(np.float32)
    tifffile.imwrite(tmp_path / "noisy.tif", noisy, photometric="minisblack")
    run("denoise", tmp_path / "noisy.tif", tmp_path / "clean.tif", "--sigma", 25)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "clean.tif"), sc.denoise(noisy, 25))
