from smallpool_shared.wording import unit_after


def test_only_a_known_plural_loses_its_s():
    found = [unit_after(1, "months"), unit_after(2, "months"), unit_after(1, "Celsius")]
    assert found == ["month", "months", "Celsius"]
