"""A test that is skipped for a missing package fails, so that a green run has tested everything.

Two kinds of skip stay: for absent outside data, whose reason names COHERENCY_DATA, and a `skipif`
mark for what a platform cannot do.
"""

import re

import pytest

ABOUT_A_PACKAGE = re.compile(r"import|install|package|module|extra", re.IGNORECASE)


def fail_if_skipped(report, reasons_of_marks):
    if report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        for_the_platform = reason in reasons_of_marks and not ABOUT_A_PACKAGE.search(reason)
        if not (for_the_platform or "COHERENCY_DATA" in reason):
            report.outcome = "failed"
            report.longrepr = f"{reason}\nNo test may be skipped for this; install the `dev` extra."
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    reasons = [f"Skipped: {mark.kwargs.get('reason')}" for mark in item.iter_markers("skipif")]
    return fail_if_skipped(report, reasons)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield), [])
