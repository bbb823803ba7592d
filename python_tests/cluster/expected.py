"""What the graph and the functions of fixtures/cluster compute."""


def branch(x):
    return x + 1 if x > 0 else x * 2


def choice(x, n):
    return [-x, x * x][n] if n in (0, 1) else abs(x)


def loop(x, n):
    return (x + 2) * 2**n - 2


def nest(x, n):
    for i in range(n):
        x = branch(loop(x, i))
    return x


CASES = [("branch", branch, [(3.0,), (-3.0,)]), ("loop", loop, [(1.0, 0), (1.0, 5)])]
CASES += [("choice", choice, [(-3.0, n) for n in (0, 1, 2, 7)])]
CASES += [("nest", nest, [(1.0, 0), (1.0, 4), (-9.0, 3)])]
