"""Seeded damage to good input, and a cap on what reading it may cost.

FOREGLANCE_FUZZ sets the tries, and FOREGLANCE_FUZZ_SEED gives other ones.
"""

import os
import re
import resource
import signal
import tracemalloc
from contextlib import contextmanager
from random import Random

import psutil

from foreglance.errors import InputError

TRIES = int(os.environ.get("FOREGLANCE_FUZZ", "60"))
MOST_BYTES, MOST_CPU_S = 200e6, 5  # importing python-can takes 70 MB; the second is no timing

AWKWARD = [b"9" * 5000, b"[" * 2000, b" " * 3000, b"\\u0000", "²".encode(), b""]
AWKWARD += [b"-1", b"1e999", b"nan", b"\0", b"\r", b'"', b"\xff"]
NUMBERS = b"0 1 -1 2000 0.5 1e15 1e308 -1e308 1e-320 nan inf 4611686018427387903".split()
NUMBERS += [b"9" * 30, b"null", b"true", b"[]", b"{}", b'""', b""]
TEXTS = [b"", b" ", b"..", b"/", b"#", b"+", b"%s%n{0}", b"=1+1", b"<i>", b"x" * 64, b"x" * 5000]
TEXTS += [b"\\u0000", b"\\ud800", b"\\n", b"\\u001b[2J", "İß\u202e🚗".encode()]
WORDS = [bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\0\0\x10", b"\1\0\0\0", b"\x40\0\0\0"]
_VALUE = re.compile(rb'(?<![\w"])(-?\d[\d.]*)|(?<=["=])([^"=:,&{}\[\]\n]*)(?="(?!:)|&|$)')


def chance():
    return Random(os.environ.get("FOREGLANCE_FUZZ_SEED", "0"))


def spliced(content, at, length, patch):
    return content[:at] + patch + content[at + length :]


def damaged_text(content, random):
    """Most damage to bytes breaks the syntax, so more often it changes a whole value."""
    for _ in range(random.choice([1, 1, 2, 3])):
        if random.random() < 0.7 and (values := list(_VALUE.finditer(content))):
            value = random.choice(values)
            patch = random.choice(NUMBERS if value[1] else TEXTS)
            content = spliced(content, value.start(), len(value[0]), patch)
        else:
            patch = random.choice([random.choice(AWKWARD), random.randbytes(random.randrange(4))])
            content = spliced(content, random.randint(0, len(content)), random.randrange(7), patch)
    return content


def damaged_binary(content, random):
    """Nothing moves, so that offsets still lead somewhere."""
    for _ in range(random.choice([1, 1, 2, 5])):
        patch = random.choice([random.choice(WORDS), random.randbytes(1)])
        at = random.randrange(len(content)) // len(patch) * len(patch)
        content = spliced(content, at, len(patch), patch)
    return content[: random.randrange(len(content))] if random.random() < 0.1 else content


def damaged_copies(content, damage=damaged_text, tries=TRIES):
    random = chance()
    return [damage(content, random) for _ in range(tries)]


class Runaway(BaseException):
    """No `except Exception` hides it."""


@contextmanager
def capped():
    """The limits stop a runaway, and the peak shows one that the code caught itself."""

    def stop(*_):
        raise Runaway(f"more than {MOST_CPU_S} s of processor time")

    limits, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGPROF, stop)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**31, limits[1]))
    signal.setitimer(signal.ITIMER_PROF, MOST_CPU_S)
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES, "too much memory"
    finally:
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def assert_each_is_read_or_refused(read, inputs, refusal=InputError):
    faults = {}
    for each in inputs:
        try:
            with capped():
                try:
                    read(each)
                except refusal as error:
                    assert not isinstance(error.__cause__, MemoryError), "too much memory"
                except OSError as error:  # commands print it as one line too, if it names a file
                    if not (refusal and error.filename):
                        raise
        except (Exception, Runaway) as error:
            faults.setdefault(type(error).__name__ + str(error)[:30], (error, each))
    for error, each in faults.values():
        print(f"{error!r:.300} for {each!r:.3000}")
    if faults:
        raise AssertionError(f"{len(faults)} kinds of fault") from next(iter(faults.values()))[0]
