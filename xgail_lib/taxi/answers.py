"""All that is worked out about one city: what a report prints, and what `pipeline.run` returns."""

from dataclasses import dataclass

from xgail_lib.taxi.advising.advice import Advice, busiest_advice
from xgail_lib.taxi.advising.adviser import Saving, measure_saving
from xgail_lib.taxi.advising.drivers import Comparison, compare_drivers
from xgail_lib.taxi.explaining.atlas import Spot, make_atlas
from xgail_lib.taxi.explaining.findings import Finding, retest_findings
from xgail_lib.taxi.explaining.reasons import tastes_of
from xgail_lib.taxi.learning.fit import Fit, measure_fit
from xgail_lib.taxi.learning.observations import Observer
from xgail_lib.taxi.learning.strategy import Strategy
from xgail_lib.taxi.world.city import City


@dataclass(frozen=True)
class Answers:
    """`atlas` and `findings` are empty if the policy is not worth explaining. The rest needs no policy."""

    city: City
    strategy: Strategy
    fit: Fit
    atlas: list[Spot]
    findings: list[Finding]
    advice: list[Advice]  # where most searches begin
    saving: Saving
    drivers: Comparison


def find_answers(strategy: Strategy, observe: Observer) -> Answers:
    city, policy = observe.city, strategy.policy
    fit = measure_fit(policy, observe)
    atlas, findings = [], []
    if fit.is_worth_explaining:
        atlas, findings = make_atlas(policy, observe), retest_findings(policy, observe, tastes_of(city))
    return Answers(
        city,
        strategy,
        fit,
        atlas,
        findings,
        busiest_advice(city),
        measure_saving(city),
        compare_drivers(city),
    )
