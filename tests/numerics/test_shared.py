import pickle

import torch

from causallearn_pnlflow.numerics.shared import Shared


def sent(values):
    return pickle.loads(pickle.dumps(values))


def test_a_task_gets_the_values_that_it_asks_for_and_no_others():
    values = torch.arange(12.0).view(3, 4)
    received = sent(Shared(values).among([2, 0]))
    assert received.keys() == {0, 2}
    assert all(torch.equal(received[place], values[place]) for place in received)


def test_a_process_unpickles_each_value_once():
    shared = Shared(torch.eye(3))
    assert sent(shared.among([0, 1]))[1] is sent(shared.among([1, 2]))[1]


def test_two_tables_are_never_confused():
    tables = [Shared([number]) for number in range(4)]
    assert [sent(table)[0] for table in tables * 2] == [0, 1, 2, 3] * 2
