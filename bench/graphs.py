"""Graphs to run. Node i needs the nodes graph[i], which all come before it."""

import random

Graph = list[list[int]]


def layered(size: int, width: int, seed: int) -> Graph:
    """Each node needs one to three of the layer above."""
    generator = random.Random(seed)
    graph: Graph = [[] for _ in range(min(size, width))]
    for node in range(width, size):
        layer_start = node - node % width
        above = range(layer_start - width, layer_start)
        graph.append(sorted(generator.sample(above, generator.randint(1, min(3, width)))))
    return graph


def chain(size: int) -> Graph:
    return [[node - 1] if node else [] for node in range(size)]


def funnel(size: int) -> Graph:
    """The last node needs all the others."""
    return [[] if node < size - 1 else list(range(node)) for node in range(size)]


def final_nodes(graph: Graph) -> list[int]:
    """The nodes that no other needs."""
    return sorted(set(range(len(graph))).difference(*graph))
