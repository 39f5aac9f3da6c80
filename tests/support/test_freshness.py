from concurrent.futures import ThreadPoolExecutor

from bisect_vram.support import freshness
from bisect_vram.support.processes import in_parallel


def test_a_commands_threads_share_its_answers_and_another_command_does_not():
    def another_command():
        freshness.begin(fresh=True)
        return freshness.once("question", lambda: "theirs"), freshness.trusts()

    freshness.begin(fresh=False)
    freshness.once("question", lambda: "ours")
    with ThreadPoolExecutor() as pool:
        assert pool.submit(another_command).result() == ("theirs", False)
    asked_again = in_parallel(lambda _: (freshness.once("question", str), freshness.trusts()), range(2), 2)
    assert asked_again == [("ours", True)] * 2
