from benchmarks.impressions import simulate_experiment


def test_report_finds_gain_from_impressions_and_none_between_identical_arms(trained):
    # 500 users per arm detect a gain of 10% or more, so the discount is a strong one.
    arms = {"impressions": {"discount": 1.5}}
    rows = simulate_experiment(trained.dataset, arms, model=trained.model)
    estimates = {(row.method, row.metric): row.estimate for row in rows}
    assert estimates["impressions", "control_ratio"].interval[0] > 1
    low, high = estimates["control-copy", "control_ratio"].interval
    assert low < 1 < high
    assert estimates["control", "trending_ratio"].interval[0] > 1
