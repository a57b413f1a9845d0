"""Times `review` in a pseudo-terminal: python benches/review/latency.py BINARY FOLDER

FOLDER comes from store.py; its store is copied, so it gains no labels. A key has reached the screen when
a whole frame shows what that key alone causes. Keys are pressed 30 times a second, as when one is held down,
without waiting for the work that earlier ones started. Needs pyte.
"""

import fcntl
import json
import os
import pty
import re
import select
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable
from pathlib import Path

import pyte

from store import VIOLATION

COLUMNS, ROWS = 200, 60
END_OF_FRAME = b"\x1b[?2026l"
KEY_INTERVAL = 1 / 30
PATIENCE = 120
LABELS = 100
DOWN, RIGHT, LEFT = "\x1b[B", "\x1b[C", "\x1b[D"


class Review:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream, self.unread = pyte.ByteStream(self.screen), b""
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            [binary, "review"], cwd=folder, stdin=theirs, stdout=theirs, start_new_session=True
        )
        # Whole frames that have not been laid out yet, each with the moment that it arrived.
        self.frames: list[tuple[float, bytes]] = []
        self.lines = [""] * ROWS
        self.arrived = self.started

    def listen(self, seconds: float) -> None:
        if select.select([self.terminal], [], [], max(seconds, 0))[0]:
            *whole, self.unread = (self.unread + os.read(self.terminal, 1 << 20)).split(END_OF_FRAME)
            self.frames += [(time.perf_counter(), frame) for frame in whole]

    def wait(self, is_shown: Callable[[str], bool]) -> float:
        """The moment at which the first frame that passes the test arrived."""
        deadline = time.perf_counter() + PATIENCE
        while not is_shown(self.text()):
            while not self.frames:
                assert time.perf_counter() < deadline, self.text()
                self.listen(1)
            self.arrived, frame = self.frames.pop(0)
            self.stream.feed(frame)
            for row in self.screen.dirty:
                self.lines[row] = "".join(self.screen.buffer[row][column].data for column in range(COLUMNS))
            self.screen.dirty.clear()
        return self.arrived

    def text(self) -> str:
        return "\n".join(self.lines)

    def settle(self, text: str) -> float:
        return self.wait(lambda screen: text in screen and "working…" not in self.lines[0])

    def send(self, keys: str) -> float:
        sent = time.perf_counter()
        os.write(self.terminal, keys.encode())
        return sent

    def hold(self, presses: list[tuple[str, str]]) -> list[float]:
        """Each key comes with a pattern for its effect. Frames are laid out afterwards, which is slow in Python."""
        moments = []
        for key, _ in presses:
            moments.append(self.send(key))
            while (left := moments[-1] + KEY_INTERVAL - time.perf_counter()) > 0:
                self.listen(left)
        until = time.perf_counter() + 1
        while (left := until - time.perf_counter()) > 0:
            self.listen(left)
        return [self.wait(shows(effect)) - sent for sent, (_, effect) in zip(moments, presses, strict=True)]

    def peak_mib(self) -> float:
        self.process.terminate()
        while select.select([self.terminal], [], [], 0.5)[0]:
            os.read(self.terminal, 1 << 20)
        return os.wait4(self.process.pid, 0)[2].ru_maxrss / 1024


def shows(pattern: str) -> Callable[[str], bool]:
    return lambda screen: re.search(pattern, screen) is not None


def label(review: Review) -> list[float]:
    """From a label's key to the frame that shows it as saved, which includes the sync to disk."""
    times = []
    for count in range(1, LABELS + 1):
        left = int(re.findall(r"(\d+) calls? left", review.text())[0])
        sent = review.send("b" if VIOLATION in re.findall(r"│ \$ .*", review.text())[0] else "a")
        times.append(review.wait(shows(rf" {left - 1} calls? left|Drawing the next")) - sent)
        review.settle(f"Labels: {count} by people")
    return times


def milliseconds(times: list[float]) -> dict[str, float]:
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return {"keys": len(times), "median": round(cuts[49] * 1e3, 1), "p99": round(cuts[98] * 1e3, 1)}


def measure(binary: Path, folder: Path) -> dict[str, object]:
    review = Review(binary, folder)
    seconds = {"first screen with counts": review.wait(shows("per 1,000 calls")) - review.started}
    seconds["overview complete"] = review.settle("ready to enforce?") - review.started

    def visit(name: str, key: str, text: str) -> None:
        sent = review.send(key)
        seconds[name] = review.settle(text) - sent

    visit("first draw", "3", "calls left")
    labels = label(review)
    visit("rules complete", "2", "In all")
    visit("figures after a move", RIGHT, "now 0.61")
    up, down = range(62, 92), range(90, 60, -1)
    moves = [(RIGHT, f"now 0.{at}") for at in up] + [(LEFT, f"now 0.{at}") for at in down]
    keys = {"threshold": review.hold(moves * 5), "rules": review.hold([(DOWN, f" {at} of 91 ") for at in range(2, 91)])}
    visit("calls complete", "4", "newest first")
    keys["calls"] = review.hold([(DOWN, f" {at} of [\\d,]+ ╯") for at in range(2, 302)])
    visit("search", "/part-abc\r", "─ part-abc")
    visit("proposal complete", "5", "Thresholds")
    visit("causes", "6", "This cause")
    screens = [
        ("1", "ready to enforce\\?"),
        ("2", "╭ Rules"),
        ("3", "Should this"),
        ("4", "─ part-abc"),
        ("5", "Thresholds"),
    ]
    keys["screens"] = review.hold(screens * 20)
    keys["all"] = [taken for times in keys.values() for taken in times]
    return {
        "seconds": {name: round(taken, 2) for name, taken in seconds.items()},
        "key_ms": {name: milliseconds(times) for name, times in keys.items()},
        "label_saved_ms": milliseconds(labels),
        "peak_mib": round(review.peak_mib()),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(sys.argv[2], Path(scratch) / "copy"))
        print(json.dumps(measure(Path(sys.argv[1]).resolve(), copy), indent=2))
