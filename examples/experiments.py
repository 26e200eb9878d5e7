"""Learn one graph from five experiments, and find out what each of them changed."""

from causallearn_pnlflow import cafpono_order, metrics, simulate

# Linear Gaussian mechanisms, whose directions observation alone cannot settle.
data, targets, truth = simulate.experiments(6, 200, 5, linear=True, noise="gaussian")

graph = cafpono_order(data, environments="environment", show_progress=False)
print(repr(graph))
print("What was really acted on:", targets)

told = cafpono_order(data, environments="environment", targets=targets, show_progress=False)
pooled = cafpono_order(data.drop(columns="environment"), show_progress=False)
for name, found in {"pooled": pooled, "targets unknown": graph, "targets known": told}.items():
    print(f"Wrong edges, {name}: {metrics.compare(truth, found).shd}")
