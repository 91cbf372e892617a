from fault_case import Case

CASES: list[Case] = []
