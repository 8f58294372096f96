"""The crawler, against servers on loopback, and the event consumer."""

import collections
import contextlib
import http.server
import signal
import threading
import time

import pytest
from test_examples import finish, numbers_in, started

PATIENCE = 60


class Site(http.server.ThreadingHTTPServer):
    """`pages` maps each path to its links. A path that starts with /stuck never gets an answer."""

    def __init__(self, pages, delay):
        super().__init__(("127.0.0.1", 0), Page)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.delay = pages, delay
        self.lock = threading.Lock()
        self.requests = []
        self.busy = self.most_busy = 0
        self.stuck, self.hung_up = threading.Semaphore(0), threading.Semaphore(0)


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append(self.path)
        if self.path.startswith("/stuck"):
            site.stuck.release()
            self.rfile.read()
            site.hung_up.release()
            return
        with site.lock:
            site.busy += 1
            site.most_busy = max(site.most_busy, site.busy)
        time.sleep(site.delay)
        with site.lock:
            site.busy -= 1
        self.send_response(200 if self.path in site.pages else 404)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        links = site.pages.get(self.path, [])
        self.wfile.write("".join(f'<a href="{link}">' for link in links).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def serve():
    pytest.importorskip("tqdm")
    with contextlib.ExitStack() as stack:

        def start(pages, delay=0):
            site = stack.enter_context(Site(pages, delay))
            threading.Thread(target=site.serve_forever, args=(0.01,)).start()
            stack.callback(site.shutdown)
            return site

        yield start


def crawl(*arguments, status=0):
    with started("crawler", *arguments) as process:
        return sorted(finish(process, status).splitlines())


def everything_linked(count):
    paths = ["/", *(f"/{number}" for number in range(1, count))]
    return dict.fromkeys(paths, paths)


def test_crawler_fetches_each_page_once_and_two_at_a_time_from_each_host(serve):
    sites = [serve(everything_linked(12), delay=0.05) for _ in range(2)]
    lines = crawl("--rate=1000", *(f"{site.url}/" for site in sites))
    assert lines == sorted(f"200 '{site.url}{path}'" for site in sites for path in site.pages)
    for site in sites:
        assert sorted(site.requests) == sorted(site.pages)
        assert site.most_busy <= 2


def test_crawler_keeps_to_its_rate(serve):
    site = serve(everything_linked(11))
    start = time.monotonic()
    assert len(crawl("--rate=5", f"{site.url}/")) == 11
    assert time.monotonic() - start >= 2


def test_crawler_stays_on_its_hosts(serve):
    other = serve({"/": []})
    site = serve({"/": [other.url, "mailto:someone", "http://[", "/#top", "missing"]})
    lines = crawl("--rate=1000", f"{site.url}/")
    assert lines == [f"200 '{site.url}/'", f"404 '{site.url}/missing'"]
    assert other.requests == []


def test_crawler_escapes_links_once(serve):
    site = serve({"/": ["/café", "/a b?c=d", "/e%20f"]})
    crawl("--rate=1000", f"{site.url}/")
    assert sorted(site.requests) == ["/", "/a%20b?c=d", "/caf%C3%A9", "/e%20f"]


def test_crawler_hangs_up_at_the_deadline_and_goes_on(serve):
    site = serve({"/": ["/stuck1", "/stuck2", "/last"], "/last": []})
    lines = crawl("--rate=1000", "--deadline=2", f"{site.url}/", status=1)
    assert lines == [
        f"200 '{site.url}/'",
        f"200 '{site.url}/last'",
        f"TaskTimeout '{site.url}/stuck1'",
        f"TaskTimeout '{site.url}/stuck2'",
    ]


def test_one_ctrl_c_ends_the_crawler_in_the_middle_of_its_reads(serve):
    site = serve({"/": [f"/stuck{number}" for number in range(10)]})
    with started("crawler", "--rate=1000", "--deadline=3600", f"{site.url}/") as process:
        assert all(site.stuck.acquire(timeout=PATIENCE) for _ in range(2))
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert output.count("TaskInterrupted") == 2  # half a page is no success
    assert "abandoned" not in errors  # the reads were broken, and not waited out
    assert len(site.requests) == 3


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_event_consumer_applies_all_that_it_took_in_order(signal_number):
    with started("event_consumer") as process:
        lines = [process.stdout.readline() for _ in range(300)]
        process.send_signal(signal_number)
        *journal, summary = [*lines, *process.stdout]
        finish(process)
    taken, applied, waiting = numbers_in(summary)
    assert taken == applied == len(journal)
    assert waiting <= 100
    by_account = collections.defaultdict(list)
    for account, number in map(str.split, journal):
        by_account[account].append(int(number))
    assert len(by_account) > 1
    assert all(numbers == list(range(len(numbers))) for numbers in by_account.values())
