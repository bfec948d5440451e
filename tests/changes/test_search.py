"""The search, against made-up sets of changes. No cluster is needed to count its trials."""

import random

import pytest

from bootgate.changes.bisect.search import Part, Search, atoms

# The first run of each image.
ENDS = 2


def part(name, weight=1, **more):
    return Part(str(name), frozenset({name}), weight, **more)


def group(name, members, **more):
    return Part(name, atoms(members), max(each.weight for each in members), members, **more)


def harmless(count=200):
    """As in a rebuild: mostly data and libraries, some settings, a few of the kubelet's."""
    return [part(n, 3 ** (5 if n < 3 else 4 if n < 12 else n % 4)) for n in range(count)]


def solve(parts, run):
    search = Search(parts, run)
    answer = search.answer()
    return [set(atoms(cause)) for cause in answer.causes], answer.doubt, search.judge.trials + ENDS


def needs(*names):
    return lambda chosen: "fail" if chosen >= set(names) else "pass"


def test_any_one_change_among_200_is_found_and_a_likely_one_sooner():
    trials = {}
    for culprit in range(200):
        causes, doubt, trials[culprit] = solve(harmless(), needs(culprit))
        assert (causes, doubt) == ([{culprit}], "")

    assert max(trials[n] for n in range(12)) <= 10
    assert max(trials.values()) <= 14


def test_with_nothing_to_go_by_200_changes_take_12_trials():
    counts = [solve([part(n) for n in range(200)], needs(culprit))[2] for culprit in range(200)]

    assert max(counts) <= 12


def test_answer_is_tried_alone_and_left_out():
    tried = {}

    def run(chosen):
        return tried.setdefault(chosen, needs(57)(chosen))

    solve(harmless(), run)

    assert tried[frozenset({57})] == "fail"
    assert tried[frozenset(range(200)) - {57}] == "pass"


@pytest.mark.parametrize("pair", [(0, 1), (2, 150), (198, 199), (40, 41, 120)])
def test_changes_that_fail_only_together(pair):
    causes, doubt, trials = solve(harmless(), needs(*pair))

    assert (causes, doubt) == ([set(pair)], "")
    assert trials <= 15 * len(pair)


def test_two_changes_that_each_fail_alone_are_both_named():
    causes, doubt, _ = solve(harmless(), lambda chosen: "fail" if chosen & {5, 90} else "pass")

    assert (causes, doubt) == ([{5}, {90}], "")


def test_package_stays_whole_until_it_is_the_suspect():
    library = [part(f"lib{n}", 9) for n in range(60)]
    tried = []

    def run(chosen):
        tried.append(chosen)
        return needs("lib33")(chosen)

    causes, _, _ = solve([*harmless(), group("package", library)], run)

    assert causes == [{"lib33"}]
    split = [chosen for chosen in tried[:-1] if 0 < len(chosen & atoms(library)) < 60]
    assert split
    assert all(chosen <= atoms(library) for chosen in split)


def test_unit_with_its_script_and_its_link_takes_at_most_12_trials():
    files = [part(name, 3**5) for name in ("unit", "script", "link")]

    causes, _, trials = solve(
        [*harmless(), group("unit", files, linked=True)], needs(*atoms(files))
    )

    assert causes == [{"unit", "script", "link"}]
    assert trials <= 12


def with_lines(count):
    return part("file", 3**5, lines=lambda: [part(f"line{n}") for n in range(count)])


def test_file_is_narrowed_to_its_line():
    def run(chosen):
        return "fail" if chosen & {"file", "line11"} else "pass"

    assert solve([*harmless(), with_lines(30)], run)[:2] == ([{"line11"}], "")


@pytest.mark.parametrize("in_part", ["other", "fail"])
def test_file_whose_lines_do_not_come_apart_is_named_whole(in_part):
    def run(chosen):
        if "file" in chosen:
            return "fail"
        return in_part if any(str(each).startswith("line") for each in chosen) else "pass"

    causes, doubt, trials = solve([*harmless(), with_lines(30)], run)

    assert (causes, doubt) == ([{"file"}], "")
    assert trials <= 20


@pytest.mark.parametrize("seed", range(100))
def test_hybrids_that_break_in_another_way_are_stepped_round(seed):
    culprit, *others = random.Random(seed).sample(range(200), 7)
    pairs = [*zip(others[:3], others[3:], strict=True), (others[3], others[0])]

    def run(chosen):
        broken = any(one in chosen and needed not in chosen for one, needed in pairs)
        return "other" if broken else needs(culprit)(chosen)

    assert solve(harmless(), run)[:2] == ([{culprit}], "")


def test_culprit_that_cannot_boot_without_another_change_is_named_with_it():
    def run(chosen):
        return "other" if 1 in chosen and 150 not in chosen else needs(1)(chosen)

    assert solve(harmless(), run)[:2] == ([{1, 150}], "")


def test_answer_that_cannot_be_left_out_is_not_called_clean():
    def run(chosen):
        return "other" if 150 in chosen and 1 not in chosen else needs(1)(chosen)

    causes, doubt, _ = solve(harmless(), run)

    assert causes == [{1}]
    assert "breaks in another way" in doubt


@pytest.mark.parametrize(("missed", "invented"), [(0.3, 0), (0.1, 0), (0, 0.1)])
def test_flaky_test_is_repeated_and_seldom_misleads(missed, invented):
    right, wrong = 0, 0
    for seed in range(300):
        luck = random.Random(seed)
        culprit = luck.randrange(200)

        def run(chosen, luck=luck, culprit=culprit):
            chance = 1 - missed if culprit in chosen else invented
            return "fail" if luck.random() < chance else "pass"

        causes, doubt, _ = solve(harmless(), run)
        right += not doubt and causes == [{culprit}]
        wrong += not doubt and causes != [{culprit}]

    assert right >= 270
    assert wrong <= 6


def test_failure_that_does_not_come_again_has_no_answer():
    causes, doubt, _ = solve(harmless(), lambda chosen: "pass")

    assert not causes
    assert "the bad image failed 1 of 5 runs" in doubt


def test_failure_that_the_good_image_has_too_has_no_answer():
    assert solve(harmless(), lambda chosen: "fail")[1]
