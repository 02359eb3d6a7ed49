"""Images, masks and folders as people really have them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from image_support import picture, save, spot_mask, write_good, write_mvtec
from maetad_env.images import reading
from maetad_env.images.folders import find_photographs, find_products
from maetad_env.images.reading import read_image, read_mask
from maetad_env.images.tiles import cut_tiles

COLOUR = picture("red", 0, defective=True)[:40]
GREY = COLOUR[..., 1]


def read(path):
    return np.asarray(read_image(path))


def summary(root):
    return {
        product.name: (
            len(product.good),
            sum(not image.defective for image in product.test),
            sum(image.defective for image in product.test),
            sum(image.mask is not None for image in product.test),
        )
        for product in find_products(root)
    }


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.bmp", "RGB"), ("a.tif", "RGB"), ("a.webp", "RGB"), ("a.png", "RGBA"), ("a.tif", "CMYK")],
)
def test_lossless_forms_give_the_same_pixels(tmp_path, name, mode):
    path = save(tmp_path / name, Image.fromarray(COLOUR).convert(mode), lossless=True)
    assert np.array_equal(read(path), COLOUR)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg_keeps_its_colours(tmp_path, mode):
    image = Image.fromarray(COLOUR).convert(mode)
    path = save(tmp_path / "a.JPG", image, quality=98, subsampling=0)
    assert np.abs(read(path) - COLOUR.astype(int)).mean() < 3


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(GREY)),
        ("alpha.png", Image.fromarray(GREY).convert("LA")),
        ("palette.png", Image.fromarray(GREY).convert("P")),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("shifted.png", Image.fromarray(GREY.astype(np.uint16) << 8)),
        ("deep.tif", Image.fromarray((GREY.astype(np.uint16) * 257).astype(">u2"))),
        ("float.tif", Image.fromarray(GREY / np.float32(255))),
    ],
)
def test_grey_forms_give_the_same_pixels(tmp_path, name, image):
    assert np.array_equal(read(save(tmp_path / name, image)), np.dstack([GREY] * 3))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp"])
def test_exif_rotation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(tmp_path / name, np.rot90(COLOUR), exif=exif, lossless=True)
    assert np.array_equal(read(path), COLOUR)


@given(st.integers(1, 40), st.integers(1, 40))
def test_each_tile_shows_its_own_part_of_an_image_of_any_shape(height, width):
    numbered = np.arange(16, dtype=np.uint8).reshape(4, 4).repeat(height, 0).repeat(width, 1)
    tiles = cut_tiles(Image.fromarray(numbered).convert("RGB"), 28)
    assert (np.arange(16) == tiles.reshape(16, -1).T).all()


def test_masks_in_every_form_agree(tmp_path):
    mask = spot_mask()
    red = np.dstack([mask, 0 * mask, 0 * mask])
    indexed = Image.fromarray(mask // 255).convert("P")
    indexed.putpalette([0, 0, 0, 128, 0, 0])
    forms = [mask, mask // 255, mask > 0, mask.astype(np.uint16) * 257, red, indexed]
    forms.append(np.dstack([np.full_like(mask, 255)] * 3 + [mask]))
    forms.append((mask // 255 * (1 + np.indices(mask.shape)[0] % 3)).astype(np.uint8))
    for number, form in enumerate(forms):
        assert np.array_equal(read_mask(save(tmp_path / f"{number}.png", form)), mask > 0)
    soft = Image.fromarray(mask).filter(ImageFilter.GaussianBlur(1))
    assert (read_mask(soft) != (mask > 0)).sum() <= 4  # the corners


@pytest.mark.parametrize("name", ["cut.png", "cut.jpg", "cut.bmp", "cut.webp", "cut.tif"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_image_is_named(tmp_path, name, kept):
    path = save(tmp_path / name, COLOUR)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=name):
        read_image(path)


def test_levels_of_unknown_range_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"float\.tif has levels outside 0 to 1"):
        read_image(save(tmp_path / "float.tif", GREY.astype(np.float32)))


def test_an_image_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_PIXELS", 1000)
    with pytest.raises(ValueError, match=r"big\.png is past the limit of 1,000"):
        read_image(save(tmp_path / "big.png", COLOUR))


def test_clutter_changes_nothing(tmp_path):
    root = tmp_path / ".hidden" / "mes pièces v1.2"
    write_mvtec(root / "écrou")
    write_good(root / "plain")
    clean = find_products(root)
    for folder in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        for name in (".DS_Store", "Thumbs.db", "._000.png", "notes.txt"):
            (folder / name).write_bytes(b"\0\5\x16\7")
        write_good(folder / ".ipynb_checkpoints", count=1)
        write_good(folder / "__MACOSX", count=1)
        write_good(folder / "@eaDir", count=1)
    assert find_products(root) == clean
    assert summary(root) == {"écrou": (12, 4, 4, 4), "plain": (12, 0, 0, 0)}
    assert len(find_photographs(root)) == 32


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("good", "bad"),
        ("OK", "NG"),
        ("Normal", "Anomaly"),
        ("ok_front", "def_front"),
        ("no_defect", "defect"),
        ("NonDefective", "Defective"),
        ("ok", "not ok"),
        ("0_good", "1_bad"),
        ("good", "scratches"),
        ("defect_free", "defect_no_1"),
        ("good", "broken_no_cap"),
        ("ok", "ok_not"),
        ("pass", "pass_no"),
        ("no_visible_defects", "not_defect_free"),
        ("free_of_defects", "sugar_free_defect"),
        ("defect_no", "defect_yes"),
        ("good_screws", "scratch"),
        ("good/test", "bad/train"),
        ("good_bottles/train", "defective_bottles/train"),
        ("train/good_day", "train/ok_not"),
        ("good", "no_cap_defect"),
        ("good_no_1", "not really good"),
    ],
)
def test_label_folders_are_one_product_and_defects_are_not_trained_on(tmp_path, good, bad):
    paths = write_good(tmp_path / "part" / good, count=3)
    write_good(tmp_path / "part" / bad, count=2)
    for root in (tmp_path, tmp_path / "part"):
        assert summary(root) == {"part": (3, 0, 2, 0)}
        assert find_products(root)[0].good == tuple(paths)


@pytest.mark.parametrize("name", ["band_pass_filter", "fail safe valve"])
def test_a_product_may_have_a_label_word_in_its_name(tmp_path, name):
    write_mvtec(tmp_path / name)
    write_good(tmp_path / "nut")
    assert summary(tmp_path) == {name: (12, 4, 4, 4), "nut": (12, 0, 0, 0)}


@pytest.mark.parametrize("place", ["test/masks", "test/spot/masks"])
def test_masks_inside_the_test_folder_are_not_images(tmp_path, place):
    write_mvtec(tmp_path / "part")
    (tmp_path / "part/ground_truth/spot").rename(tmp_path / "part" / place)
    for mask in (tmp_path / "part" / place).iterdir():
        mask.rename(mask.with_stem(mask.stem.removesuffix("_mask")))
    assert summary(tmp_path) == {"part": (12, 4, 4, 4)}


def test_a_split_may_have_several_kinds_of_good(tmp_path):
    for kind in ("good_day", "good_night"):
        write_good(tmp_path / "part" / "train" / kind, count=2)
    assert summary(tmp_path) == {"part": (4, 0, 0, 0)}


def test_masks_pair_up_with_or_without_their_suffix(tmp_path):
    write_mvtec(tmp_path)
    masks = tmp_path / "ground_truth" / "spot"
    (masks / "000_mask.png").rename(masks / "000.PNG")
    (masks / "001_mask.png").rename(tmp_path / "test" / "spot" / "001_mask.png")
    (masks / "002_mask.png").rename(masks.parent / "002.png")
    (masks / "003_mask.png").unlink()
    (product,) = find_products(tmp_path)
    names = [image.mask and image.mask.name for image in product.test if image.defective]
    assert names == ["000.PNG", "001_mask.png", "002.png", None]


@pytest.mark.parametrize(
    ("files", "root", "message"),
    [
        (["a/train/good/1.png", "a/ground_truth/cut/7_mask.png"], "", r"7_mask\.png has no image"),
        (["a/1.png", "b/notes.txt"], "", "b has no good images"),
        (["a/bad/1.png"], "", "a has no good images"),
        (["bad/1.png"], "bad", "named as defects"),
        (["1.png", "a/1.png"], "", "both images"),
        (["a/monday/1.png"], "", "monday good or defective"),
        (["a/train/1.png", "a/test/2.png"], "", r"2\.png good or defective"),
        (["nut_good/1.png", "bolt_good/1.png"], "", "one product"),
        (["band_pass_filter/1.png", "nut/1.png"], "", "band_pass_filter reads as a label"),
        (["good/1.png", "good/rejected/2.png"], "", "rejected good"),
        (["good/1.png", "good/rejected_lot/2.png", "good/rejected_lot/ok/3.png"], "", "lot good"),
        (["train/good/1.png", "train/pass_through/2.png"], "", "one product"),
        ([], "absent", "not a folder"),
    ],
)
def test_a_folder_that_is_wrong_or_unclear_is_named(tmp_path, files, root, message):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(ValueError, match=message):
        find_products(tmp_path / root)
