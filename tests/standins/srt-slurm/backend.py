"""Lets the real uv install the srtctl stand-in with no package index."""

import zipfile

WHEEL = "srtctl-0-py3-none-any.whl"


def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{wheel_directory}/{WHEEL}", "w") as wheel:
        wheel.write("srtctl.sh", "srtctl-0.data/scripts/srtctl")
        wheel.writestr("srtctl-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: srtctl\nVersion: 0\n")
        wheel.writestr(
            "srtctl-0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("srtctl-0.dist-info/RECORD", "srtctl-0.data/scripts/srtctl,,\n")
    return WHEEL


build_wheel = build_editable
