import steps


def spot_check():
    xs, ys = steps.load_batch(["x1.txt"], ["y0.txt"])
    return steps.score(xs=xs, ys=ys, scale=10.0)
