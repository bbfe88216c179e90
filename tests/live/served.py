"""A run with --listen on loopback, and a reader for its pages."""

import re
import ssl
import urllib.error
import urllib.request

from support import PATIENCE, RINGSIDE, Background, read_until, run, wait_until

TOKEN = "0123456789abcdef0123456789abcdef"
SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.M)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def fetch(url, headers=(), context=None, method="GET"):
    """The status and the body. No proxy is asked."""
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    request = urllib.request.Request(url, headers=dict(headers), method=method)
    try:
        with urllib.request.build_opener(*handlers).open(request, timeout=PATIENCE) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def unescape(text):
    return re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], text)


class Page:
    def __init__(self, text):
        self.text = text
        self.samples = [
            (name, {key: unescape(value) for key, value in LABEL.findall(labels)}, float(number))
            for name, labels, number in SAMPLE.findall(text)
        ]

    def sum(self, metric, **match):
        return sum(
            v for name, has, v in self.samples if name == metric and match.items() <= has.items()
        )

    def labels(self, metric):
        return [has for name, has, _ in self.samples if name == metric]

    def lint(self):
        run("promtool", "check", "metrics", input=self.text.encode())
        return self


class Served(Background):
    def __init__(self, command, *words, listen=("--listen", "0"), before=()):
        super().__init__(*before, RINGSIDE, command, *listen, *words)
        self.url = re.search(r" at (http\S+)", read_until(self.stderr, "serving"))[1]
        self.port = int(self.url.rsplit(":", 1)[1])
        self.access = {}
        # The event loop answers this, so events are enabled by then.
        assert self.get("/healthz", context=ssl._create_unverified_context()) == (200, b"ok\n")

    def get(self, path, **options):
        return fetch(self.url + path, **{**self.access, **options})

    def page(self):
        status, body = self.get("/metrics")
        assert status == 200, body
        return Page(body.decode())

    def page_when(self, condition):
        pages = []
        wait_until(lambda: pages.append(self.page()) or condition(pages[-1]))
        return pages[-1]


def make_secrets(folder):
    """Writes tls.crt, tls.key and token. Returns Ringside's options and the client's."""
    folder.mkdir(exist_ok=True)
    certificate, key, token = folder / "tls.crt", folder / "tls.key", folder / "token"
    token.write_text(TOKEN + "\n")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
    names = ["-subj", "/CN=ringside", "-addext", "subjectAltName=DNS:ringside,IP:127.0.0.1"]
    run(*request, *names, "-keyout", key, "-out", certificate)
    access = {
        "context": ssl.create_default_context(cafile=certificate),
        "headers": {"Authorization": f"Bearer {TOKEN}"},
    }
    return ["--tls-cert", certificate, "--tls-key", key, "--token-file", token], access
