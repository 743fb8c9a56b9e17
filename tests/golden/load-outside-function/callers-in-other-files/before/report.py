import steps


def spot_check():
    return steps.score(targets=["y0.txt"], inputs=["x1.txt"], scale=10.0)
