"""The graph for networkx. Its writers take only text and numbers, of one type for each key."""

import json
from typing import Any

import networkx

from foppl.compiler.graph.graph import Graph


def as_digraph(graph: Graph) -> Any:
    stored = graph.to_dict()
    digraph = networkx.DiGraph(definitions=json.dumps(stored["definitions"]), result=graph.result)
    for vertex in stored["vertices"]:
        fields = {key: vertex[key] for key in ("kind", "link", "guard", "line") if vertex[key]}
        value = graph.observed.get(vertex["name"])
        if isinstance(value, int | float):
            fields["observed"] = float(value)
        elif value is not None:
            fields["observed_text"] = value if isinstance(value, str) else json.dumps(value)
        digraph.add_node(vertex["name"], **fields)
    digraph.add_edges_from(stored["arcs"])
    return digraph


def as_factor_graph(graph: Graph) -> Any:
    network, symbolic = networkx.Graph(), graph.symbolic
    network.add_nodes_from(graph.latent, kind="variable", bipartite=0)
    parents = dict(symbolic.dependencies.listed())
    for vertex in symbolic.nodes:
        factor = f"p({vertex.name})"
        network.add_node(factor, kind="factor", bipartite=1, vertex=vertex.name)
        scope = (*parents.get(vertex, ()), vertex)
        network.add_edges_from((factor, v.name) for v in scope if v.kind == "sample")
    return network
