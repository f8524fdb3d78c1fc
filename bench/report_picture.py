"""Photograph the top of the example's report for the manual: python -m bench.report_picture

It needs `chromium`.
"""

import subprocess
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import crowdfast as cf

ROOT = Path(__file__).parents[1]
WIDTH, HEIGHT, SCALE = 1100, 900, 1.25  # the window in CSS pixels, and the picture's pixels to each


def main() -> None:
    with chdir(ROOT):  # the report shows the path that it was given
        model = cf.aggregate("examples/tickets.csv", "examples/tickets-checked.csv", keep="text")
    with TemporaryDirectory() as folder:
        page, shot = Path(folder, "report.html"), Path(folder, "shot.png")
        cf.write_report(model, page, title="Label quality: tickets.csv")
        window = f"--window-size={WIDTH},{HEIGHT}", f"--force-device-scale-factor={SCALE}"
        headless = "--headless", "--no-sandbox", "--hide-scrollbars"
        subprocess.run(["chromium", *headless, *window, f"--screenshot={shot}", page], check=True)
        with Image.open(shot) as picture:
            small = picture.convert("RGB").quantize()  # to a palette, which takes half the bytes
            small.save(ROOT / "docs" / "report.png", optimize=True)


if __name__ == "__main__":
    main()
