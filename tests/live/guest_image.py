"""The kernel and the initial RAM disk that the guest boots."""

import dataclasses
import fcntl
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[1] / "guest"
BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "virtio_console"]
PASSWD = """\
root:x:0:0:root:/root:/bin/sh
nobody:x:65534:65534:nobody:/tmp:/bin/sh
"""
GROUP = "root:x:0:\nnogroup:x:65534:\n"


class GuestError(RuntimeError):
    """The guest could not be built, or is no longer running."""


def _output(*command, **options):
    done = subprocess.run(command, capture_output=True, timeout=1800, **options)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise GuestError(f"`{words}` failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


@dataclasses.dataclass(frozen=True)
class Kernel:
    """An unpacked kernel package."""

    root: Path

    @property
    def image(self):
        return next((self.root / "boot").glob("vmlinuz-*"))

    @property
    def release(self):
        return self.image.name.removeprefix("vmlinuz-")

    @property
    def modules(self):
        return self.root / "lib/modules"


def fetch_kernel(meta_package):
    """Unpacks the kernel that a Debian meta-package depends on into the cache, once."""
    depends = _output("apt-cache", "depends", meta_package, env={**os.environ, "LC_ALL": "C"})
    found = re.search(r"Depends: (linux-image-\S+)", depends.decode())
    if not found:
        raise GuestError(f"{meta_package} names no kernel package; run `apt-get update`")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ringside"
    cache.mkdir(parents=True, exist_ok=True)
    root = cache / found[1]
    with open(cache / f"{found[1]}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=cache) as work:
                unpacked = Kernel(Path(work) / "root")
                _output("apt-get", "download", found[1], cwd=work)
                _output("dpkg", "-x", next(Path(work).glob("*.deb")), unpacked.root)
                if not unpacked.modules.exists():
                    (unpacked.root / "lib").symlink_to("usr/lib")
                _output("/sbin/depmod", "-b", unpacked.root, unpacked.release)
                unpacked.root.rename(root)
    return Kernel(root)


def _boot_modules(kernel):
    """The files of BOOT_MODULES and of what they need, in the order to load them."""
    listing = _output(
        "/sbin/modprobe",
        "-C",
        os.devnull,
        "-d",
        kernel.root,
        "-S",
        kernel.release,
        "--show-depends",
        "-a",
        *BOOT_MODULES,
    )
    return dict.fromkeys(map(Path, re.findall(r"^insmod (.*?) *$", listing.decode(), re.M)))


def build_initrd(kernel, mounts, folder):
    """Writes a RAM disk into `folder`. `mounts` are (9p tag, options, path in the guest)."""
    tree = folder / "initrd"
    files = {
        "bin/busybox": Path("/bin/busybox").read_bytes(),
        "init": (SCRIPTS / "init").read_bytes(),
        "shares": "".join(f"{tag} {options} {path}\n" for tag, options, path in mounts).encode(),
        "skeleton/run/guest/serve": (SCRIPTS / "serve").read_bytes(),
        "skeleton/etc/ld.so.cache": Path("/etc/ld.so.cache").read_bytes(),
        "skeleton/etc/passwd": PASSWD.encode(),
        "skeleton/etc/group": GROUP.encode(),
    }
    for position, module in enumerate(_boot_modules(kernel)):
        data = module.read_bytes()
        files[f"modules/{position:02}.ko"] = (
            lzma.decompress(data) if module.suffix == ".xz" else data
        )
    for name, data in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(data)
    paths = sorted(tree.rglob("*"))
    for path in paths:
        path.chmod(0o755)
    names = "\n".join(str(path.relative_to(tree)) for path in paths)
    initrd = folder / "initrd.cpio"
    initrd.write_bytes(
        _output("cpio", "-o", "-H", "newc", "-R", "0:0", cwd=tree, input=names.encode())
    )
    shutil.rmtree(tree)
    return initrd
