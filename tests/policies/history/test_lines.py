import threading

from leadrope.policies.history.lines import Lines


def test_a_thread_that_works_on_one_text_holds_up_no_other_text():
    working, finished = threading.Event(), threading.Event()
    other_was_first = []

    class Slow(str):
        def split(self, separator):
            working.set()
            other_was_first.append(finished.wait(2))
            return []

    worker = threading.Thread(target=lambda: Lines(Slow()).whole)
    worker.start()
    working.wait()
    assert Lines("a\nb").whole == ["a", "b"]
    finished.set()
    worker.join()
    assert other_was_first == [True]
