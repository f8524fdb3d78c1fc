"""Photograph the top of the example's report for the manual: python -m bench.report_picture

It needs `chromium`.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import crowdfast as cf

ROOT = Path(__file__).parents[1]
WIDTH, HEIGHT, SCALE = 1100, 935, 1.25  # the window in CSS pixels, and the picture's pixels to each


def main() -> None:
    folder = ROOT / "examples"
    model = cf.aggregate(folder / "tickets.csv", folder / "tickets-checked.csv", keep="text")
    with TemporaryDirectory() as scratch:
        page, shot = Path(scratch, "report.html"), Path(scratch, "shot.png")
        cf.write_report(model, page, title="Label quality: tickets.csv")
        window = f"--window-size={WIDTH},{HEIGHT}", f"--force-device-scale-factor={SCALE}"
        headless = "--headless", "--no-sandbox", "--hide-scrollbars"
        subprocess.run(["chromium", *headless, *window, f"--screenshot={shot}", page], check=True)
        with Image.open(shot) as picture:
            # A palette takes half the bytes, and this way of choosing one keeps the pale greys.
            small = picture.convert("RGB").quantize(method=Image.Quantize.MEDIANCUT)
            small.save(ROOT / "docs" / "report.png", optimize=True)


if __name__ == "__main__":
    main()
