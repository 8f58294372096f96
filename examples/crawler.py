"""A polite crawler: python examples/crawler.py URL [URL ...]

It follows links within the hosts that it is given. Each host gets two requests at a time and a few
a second, a page has a deadline, and one Ctrl-C ends it even in the middle of a read. Needs tqdm.
"""

import argparse
import contextlib
import functools
import html.parser
import http.client
import socket
import string
import sys
from urllib.parse import quote, urldefrag, urljoin, urlsplit

from tqdm import tqdm

import tpool

CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
MAX_PAGE = 2**20  # bytes


class LinkParser(html.parser.HTMLParser):
    def __init__(self, base):
        super().__init__()
        self.base, self.links = base, []

    def handle_starttag(self, tag, attrs):
        if tag == "a" and (href := dict(attrs).get("href")):
            with contextlib.suppress(ValueError):  # not a URL
                self.links.append(urldefrag(urljoin(self.base, href)).url)


def fetch(url):
    """Return the page's status and links."""
    parts = urlsplit(url)
    # As a browser does, escape the spaces and accents in a link.
    target = quote(parts._replace(scheme="", netloc="").geturl(), safe=string.punctuation)
    with contextlib.closing(CONNECTIONS[parts.scheme](parts.netloc)) as connection:
        connection.connect()
        # At the deadline, or on Ctrl-C, this ends the read. Closing the socket would not.
        with tpool.on_interrupt(functools.partial(hang_up, connection.sock)):
            connection.request("GET", target or "/")
            with connection.getresponse() as response:
                page = response.read(MAX_PAGE)
    parser = LinkParser(url)
    if response.headers.get_content_type() == "text/html":
        parser.feed(page.decode(errors="replace"))
    return response.status, parser.links


def hang_up(sock):
    with contextlib.suppress(OSError):  # it may be closed already
        sock.shutdown(socket.SHUT_RDWR)


class Crawler:
    def __init__(self, group, hosts, rate, bar):
        self.group, self.hosts, self.rate, self.bar = group, hosts, rate, bar
        self.seen = {}

    def follow(self, url):
        parts, claim = urlsplit(url), object()
        is_ours = parts.scheme in CONNECTIONS and parts.netloc in self.hosts
        if is_ours and self.seen.setdefault(url, claim) is claim:  # only one task can claim it
            polite = self.group.options(key=parts.netloc, limit=2, rate=self.rate)
            polite.submit(self.visit, url).add_done_callback(functools.partial(self.report, url))

    def visit(self, url):
        try:
            status, links = fetch(url)
        finally:
            if tpool.interrupted():  # the error, or the short page, comes of hanging up
                raise tpool.Interrupted
        for link in links:
            self.follow(link)
        return status

    def report(self, url, future):
        if not future.cancelled():
            error = future.exception()
            self.bar.write(f"{type(error).__name__ if error else future.result()} {url!r}")
            self.bar.total = len(self.seen)
            self.bar.update()


def crawl(urls, rate, deadline):
    with (
        tqdm(unit=" pages") as bar,
        # A name look-up or a connect cannot be broken, so its task is abandoned.
        tpool.Executor(16, task_timeout=deadline, abandon_after=0.5) as pool,
        pool.group(cancel_on_error=False) as group,  # one bad page does not end the crawl
    ):
        crawler = Crawler(group, {urlsplit(url).netloc for url in urls}, rate, bar)
        for url in urls:
            crawler.follow(url)


def main():
    parser = argparse.ArgumentParser(description="A polite crawler.")
    parser.add_argument("urls", nargs="+", metavar="URL")
    parser.add_argument("--rate", type=float, default=5, help="requests a second to each host")
    parser.add_argument("--deadline", type=float, default=10, help="seconds for each page")
    arguments = parser.parse_args()
    if not all(url.lower().startswith(("http://", "https://")) for url in arguments.urls):
        parser.error("each URL must begin with http:// or https://")
    if not (arguments.rate > 0 and arguments.deadline > 0):
        parser.error("--rate and --deadline must be more than 0")
    try:
        crawl(arguments.urls, arguments.rate, arguments.deadline)
    except ExceptionGroup as failures:
        sys.exit(f"pages that failed: {len(failures.exceptions)}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
