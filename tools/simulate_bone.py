"""Simulate an intercomparison of an old bone.

python tools/simulate_bone.py > examples/simulated_bone.csv
"""

import numpy as np

TRUE_AGE = 39_300
# Results, minimum ages among them, laboratories and typical error of each technique.
TECHNIQUES = {"AMS": (40, 2, 25, 550), "GPC": (6, 1, 5, 1100), "LSC": (11, 2, 10, 900)}
# Modern carbon left in a large sample makes it look far too young.
CONTAMINATED_LSC_AGES = (22_800, 25_500, 29_600)


def simulate(rng):
    """Yield (laboratory, technique, age, error) cells."""
    first_lab = 1
    for technique, (count, bounded, labs, typical_error) in TECHNIQUES.items():
        lab = np.sort(np.concatenate([np.arange(labs), rng.integers(labs, size=count - labs)]))
        error = typical_error * rng.lognormal(0, 0.45, count)
        age = rng.normal(TRUE_AGE + rng.normal(0, 900, labs)[lab], error)
        order = rng.permutation(count)
        minimum_ages = order[:bounded]
        if technique == "LSC":
            contaminated = order[-len(CONTAMINATED_LSC_AGES) :]
            age[contaminated] = rng.normal(CONTAMINATED_LSC_AGES, error[contaminated])
        for i in range(count):
            if i in minimum_ages:
                cells = f">{round(age[i] - rng.uniform(0, 2) * error[i], -2):.0f}", ""
            else:
                cells = f"{round(age[i], -1):.0f}", f"{round(error[i], -1):.0f}"
            yield f"L{first_lab + lab[i]:02}", technique, *cells
        first_lab += labs


if __name__ == "__main__":
    print("id,lab,technique,age,error")
    for number, cells in enumerate(simulate(np.random.default_rng(5)), start=1):
        print(f"S{number:02}", *cells, sep=",")
