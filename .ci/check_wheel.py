"""Fail if a tracked source file is missing from the wheel: setuptools drops them in silence."""

import subprocess
import sys
import zipfile

tracked = subprocess.check_output(["git", "ls-files", "proxy", "policies"], text=True).split()
packed = set(zipfile.ZipFile(sys.argv[1]).namelist())
if missing := [path for path in tracked if f"leadrope/{path}" not in packed]:
    sys.exit(f"not in the wheel: {', '.join(missing)}")
