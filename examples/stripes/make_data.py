"""Writes stripes.bin: 64 noisy 12x12 pictures, each after a byte that says which way its stripes run."""

import random

random.seed(0)
with open("stripes.bin", "wb") as out:
    for index in range(64):
        upright = index % 2
        pixels = [
            160 * ((x if upright else y) // 3 % 2) + random.randrange(96)
            for y in range(12)
            for x in range(12)
        ]
        out.write(bytearray([upright] + pixels))
