from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backtrail.agent.calculator import calculate, unseen_operand
from backtrail.text.figures import unfounded_figure

SOURCE = """[p1] Income (table)
(In millions, except per share data)
|  | January 29, 2023 | January 30, 2022 |
| Revenue | $26,974 | $16,675 |
| Gross profit | 15,356 | 10,396 |
| Interest expense | (262) | (184) |
| Net income per share | $1.76 | $3.91 |
[p2] Debt
The notes bear interest at 3.25% and 2.50%. We repaid $1.2 billion."""


@pytest.mark.parametrize(
    "claim",
    [
        "Revenue was $26,974 million in 2023.",
        "Revenue was $26.97 billion, or about $27 billion.",
        "Revenue rose by $10.3 billion, or 61.8%, from January 30, 2022.",
        "Gross profit was 56.9% of revenue.",
        "Interest expense grew 42% to $262 million.",
        "Revenue over both years was $43,649 million.",
        "We repaid $1,200 million.",
        "The interest on the notes differs by 75 basis points.",
        "Net income per share was $1.76.",
    ],
)
def test_a_figure_may_follow_by_unit_rounding_sum_difference_or_share(claim):
    assert unfounded_figure(claim, SOURCE) is None


@pytest.mark.parametrize(
    ("claim", "figure"),
    [
        ("Revenue was $26,974 billion.", "26,974 billion"),
        ("Revenue was $26.98 billion.", "26.98 billion"),
        ("Revenue rose 47.7%.", "47.7%"),
        ("Revenue was $26,974 million in 2021.", "2021"),
        ("Net income per share was $1.76 million.", "1.76 million"),
        ("We repaid $1.2 million.", "1.2 million"),
    ],
)
def test_any_other_figure_is_named(claim, figure):
    assert unfounded_figure(claim, SOURCE) == figure


@given(st.integers(10_000, 99_999), st.integers(10_000, 99_999))
def test_a_true_change_passes_and_one_that_is_far_off_does_not(new, old):
    source, change = f"(In thousands)\n| Sales | {new:,} | {old:,} |", abs(new - old) / old * 100
    assert unfounded_figure(f"Sales changed by {change:.1f}%.", source) is None
    assert unfounded_figure(f"Sales changed by {change + 1000:.1f}%.", source)


@given(st.integers(0, 10**12), st.integers(1, 10**6), st.integers(0, 9999))
def test_the_calculator_is_exact_to_four_places(one, other, cents):
    text = f"{cents / 100:.2f}"
    exact = (one - Fraction(text)) / -other * 100
    assert abs(Fraction(calculate(f"(${one:,} - {text}) / -{other} * 100")) - exact) <= Fraction(1, 20_000)


@pytest.mark.parametrize(
    "expression", ["__import__('os')", "9**9**9", "1/0", "2 +", "", "()", "(1)(2)", "1//2", "1+" * 200 + "1"]
)
def test_the_calculator_does_nothing_but_arithmetic(expression):
    with pytest.raises(ValueError, match=r"use only|incomplete"):
        calculate(expression)


def test_an_operand_must_have_been_read():
    assert [unseen_operand(e, SOURCE) for e in ("(26974 - 16,675) / 16675 * 100", "26974 - 16670")] == [None, "16670"]
