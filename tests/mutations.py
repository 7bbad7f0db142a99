import random
import re

WORDS = [*b'" ( ) { } [ ] < > ; , | # % / \\ - = 0 7 a -1 1e999 nan 99999999999'.split(), b"\n"]


def mutations(data, count):
    """Seeded damage: a cut, or a span that is dropped, doubled, moved in or overwritten."""
    rng = random.Random(0)
    spans = [word.span() for word in re.finditer(rb"[\w.]+|\S", data)]
    for _ in range(count):
        first = rng.randrange(len(spans))
        start, stop = spans[first][0], rng.choice(spans[first : first + rng.choice([1, 1, 9])])[1]
        elsewhere = data[slice(*rng.choice(spans))]
        new = rng.choice(
            [b"", data[start:stop] * 2, elsewhere, rng.choice(WORDS), rng.randbytes(1)]
        )
        yield data[:start] if rng.random() < 0.1 else data[:start] + new + data[stop:]
