"""What a table calls each metric."""

from collections.abc import Mapping

from vitruv.harness.contract.metric import RELEASED


def table_labels(declared: Mapping[str, str]) -> dict[str, str]:
    """From each metric's declared label, which may be empty or copied from another, one that tells it apart.

    >>> table_labels({"hps": "HPS", "hps_released": "", "hps_people_2": "HPS", "coverage": ""})
    {'hps': 'HPS', 'hps_released': 'HPS (released)', 'hps_people_2': 'HPS (people 2)', 'coverage': 'coverage'}
    """
    owners: dict[str, str] = {}
    labels: dict[str, str] = {}
    for name in sorted(declared, key=len):  # a metric comes before those that are named after it
        plain = name.removesuffix(RELEASED)
        if plain != name and declared.get(plain) and declared[name] in ("", declared[plain]):
            label = f"{labels[plain]} (released)"
        else:
            label = declared[name] or name
        if (owner := owners.setdefault(label, name)) != name:
            label += f" ({name.removeprefix(f'{owner}_').replace('_', ' ')})"
        labels[name] = label
    return {name: labels[name] for name in declared}
