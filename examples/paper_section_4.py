"""Section 4 of Fernández-Ponce and others (2012), on simulated results: the paper does not print its own."""

from pathlib import Path

import matplotlib.pyplot as plt

import condbias as cb

table = cb.read_table(Path(__file__).with_name("simulated_bone.csv"), group="technique")
common = {"error": table.error, "group": table.group, "labels": table.labels, "method": "pairwise"}
fit = cb.consensus(table.value, lower=table.lower, **common)


def show_top(title, fit, count=12):
    influence = fit.influence()
    print(f"\n{title}\n{'result':>8}{'Q':>9}{'without it':>12}{'√risk':>8}")
    for row in influence.ranking[:count]:
        figures = (
            f"{influence.measure[row]:9.2f}{influence.estimate[row]:12.2f}{influence.risk[row] ** 0.5:8.2f}"
        )
        print(f"{influence.labels[row]:>8}{figures}")


print("All figures are for simulated data.")
show_top("Table 1: influence on the consensus", fit)

print("\nTable 2: predictions for the minimum ages")
for row in fit.data.bounded.nonzero()[0]:
    print(f"{table.labels[row]:>8}  >{table.lower[row]:.0f}  {fit.completed[row]:.2f}")

path = fit.deletion_path(6)
without_worst = fit.without(path.removed[0])
show_top("Table 3: influence once the most influential result is deleted", without_worst, 11)
print(f"\nTable 4: deleting results in order of influence\n{path}")
print(f"The paper's rule picks step {path.largest_shift}, the largest shift.")

outliers = path.removed[:2]
print(f"\nTable 5: the completed sample\n{fit.group_summary()}")
print(f"\nTable 6: the same without two results\n{fit.without(outliers).group_summary()}")

# Leaving out `lower` treats the minimum ages as unobserved.
unbounded = cb.consensus(table.value, **common)
print(f"\nTable 7: the completed sample, ignoring the bounds\n{unbounded.group_summary()}")
print(f"\nTable 8: the same without two results\n{unbounded.without(outliers).group_summary()}")
print(f"\nTable 9: the deletion path, ignoring the bounds\n{unbounded.deletion_path(6)}")

figure, (first, second) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
cb.plot.influence(fit, first).set_title("Figure 1 (simulated data)")
cb.plot.influence(without_worst, second).set_title("Figure 2: without the most influential result")
figure.savefig("paper_figures.png")
print("\nFigures 1 and 2 are in paper_figures.png.")
